package rig

import (
	"context"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"

	"github.com/millrace-dev/millrace/internal/wire"
)

// Stream describes the engine's stream "commands" or "tasks", once that has a leader.
func (e *Engine) Stream(name string) (info *jetstream.StreamInfo) {
	e.t.Helper()
	e.withStream(name, func(_ jetstream.JetStream, stream jetstream.Stream) { info = stream.CachedInfo() })
	return info
}

// StepDown makes the leaders of both streams and of all task queues hand over to other NATS servers.
// It returns how many did.
func (e *Engine) StepDown() (count int) {
	e.t.Helper()
	for _, name := range []string{"commands", "tasks"} {
		e.withStream(name, func(js jetstream.JetStream, stream jetstream.Stream) {
			name := stream.CachedInfo().Config.Name
			var subjects []string
			for consumer := range stream.ConsumerNames(e.t.Context()).Name() {
				subjects = append(subjects, "CONSUMER.LEADER.STEPDOWN."+name+"."+consumer)
			}
			for _, subject := range append(subjects, "STREAM.LEADER.STEPDOWN."+name) {
				reply, err := js.Conn().Request(jetstream.DefaultAPIPrefix+subject, nil, time.Second)
				if err == nil && strings.Contains(string(reply.Data), `"success":true`) {
					count++
				}
			}
		})
	}
	return count
}

// RecreateCommandStream replaces the command stream with an empty one, whose sequences begin again.
func (e *Engine) RecreateCommandStream() {
	e.t.Helper()
	e.withStream("commands", func(js jetstream.JetStream, stream jetstream.Stream) {
		config := stream.CachedInfo().Config
		require.NoError(e.t, js.DeleteStream(e.t.Context(), config.Name))
		_, err := js.CreateStream(e.t.Context(), config)
		require.NoError(e.t, err)
	})
}

// QueuedCommands returns the run ids with a prefix that have a command in the stream.
func (e *Engine) QueuedCommands(prefix string) map[string]bool {
	e.t.Helper()
	ids := map[string]bool{}
	e.eachMessage("commands", func(data []byte) {
		var envelope wire.Envelope
		require.NoError(e.t, wire.Unmarshal(data, &envelope))
		for _, command := range envelope.Commands {
			if strings.HasPrefix(command.RunId, prefix) {
				ids[command.RunId] = true
			}
		}
	})
	return ids
}

// QueuedKeys waits until so many runs have a task in the stream, and returns its idempotency key by run id.
func (e *Engine) QueuedKeys(runs int) map[string]string {
	e.t.Helper()
	keys := map[string]string{}
	Until(e.t, "the tasks are queued", func() bool {
		e.eachMessage("tasks", func(data []byte) {
			var tasks wire.Tasks
			require.NoError(e.t, wire.Unmarshal(data, &tasks))
			for _, task := range tasks.Tasks {
				keys[task.RunId] = task.IdempotencyKey()
			}
		})
		return len(keys) == runs
	})
	return keys
}

func (e *Engine) eachMessage(name string, visit func(data []byte)) {
	e.t.Helper()
	e.withStream(name, func(_ jetstream.JetStream, stream jetstream.Stream) {
		for state, i := stream.CachedInfo().State, uint64(0); i < state.Msgs; i++ {
			msg, err := stream.GetMsg(e.t.Context(), state.FirstSeq+i)
			require.NoError(e.t, err)
			visit(msg.Data)
		}
	})
}

func (e *Engine) withStream(name string, use func(jetstream.JetStream, jetstream.Stream)) {
	e.t.Helper()
	conn, err := nats.Connect(e.NATS)
	require.NoError(e.t, err)
	defer conn.Close()
	js, err := jetstream.New(conn)
	require.NoError(e.t, err)
	var stream jetstream.Stream
	Until(e.t, "the stream answers", func() bool {
		ctx, cancel := context.WithTimeout(e.t.Context(), time.Second)
		defer cancel()
		stream, err = js.Stream(ctx, wire.EngineKey(e.Name)+"_"+name)
		return err == nil
	})
	use(js, stream)
}
