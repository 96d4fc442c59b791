package partition

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/millrace-dev/millrace/internal/testenv"
	"github.com/millrace-dev/millrace/internal/wire"
)

func TestCommandsAreJudgedByTheBusClockAfterItIsSet(t *testing.T) {
	t.Parallel()
	f := newFixture(t, testenv.Postgres(t), nil)
	f.now, f.busOffset = f.now.Add(time.Minute), -time.Hour
	old := f.start("two", "old", "1")
	_, answers := f.do(f.start("two", "fresh", "1"))
	require.Nil(t, answers[0].Refusal)

	f.now, f.busOffset = f.now.Add(time.Minute), time.Hour
	_, answers = f.do(old)
	require.Equal(t, wire.Refusal_EXPIRED, answers[0].Refusal.GetCode())
}

func TestAFreshStartIsTakenBehindAStaleOne(t *testing.T) {
	t.Parallel()
	f := newFixture(t, testenv.Postgres(t), nil)
	f.send(f.start("two", "stale", "1"))
	f.now = f.now.Add(time.Minute)
	_, answers := f.do(f.start("two", "fresh", "1"))
	require.Equal(t, wire.Refusal_OVERLOADED, answers[0].Refusal.GetCode())
	require.True(t, answers[1].Created)
}

func TestARefusalWaitsUntilItsMessageCannotBeReadAgain(t *testing.T) {
	t.Parallel()
	f := newFixture(t, testenv.Postgres(t), func(c *Config) { c.Routing.Slots, c.MaxMessages = 1, 2 })
	f.send(f.starts("run-", 3)...)
	f.now = f.now.Add(time.Minute)
	require.NoError(t, f.commit(f.decide()))
	require.Empty(t, f.answers, "a new owner would read the message again, and take these starts")

	_, answers := f.do()
	require.Len(t, answers, 3)
	for _, answer := range answers {
		require.Equal(t, wire.Refusal_OVERLOADED, answer.Refusal.GetCode())
	}
}
