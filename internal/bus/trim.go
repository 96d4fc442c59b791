package bus

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/millrace-dev/millrace/internal/wire"
)

// recentPosition is the age up to which Trim takes a position on trust. Confirming one fetches its
// message, which a busy engine would do for every slot each time.
const recentPosition = 2 * time.Second

// Trim removes the commands before the oldest one that some slot has not applied, so an idle slot
// holds nothing back. positions has one entry per slot.
//
// Just after NATS has lost data, this can remove an unread command. Its sender repeats it.
func (b *Bus) Trim(ctx context.Context, positions []wire.Position) error {
	ctx = eachRequestBounded{ctx}
	stream, err := b.js().Stream(ctx, b.commandStream())
	if err != nil {
		return fmt.Errorf("open the command stream: %w", err)
	}
	info := stream.CachedInfo()
	if info.State.Msgs == 0 {
		return nil
	}
	keepFrom := info.State.LastSeq + 1
	for slot, position := range positions {
		applied := position.Seq
		if position.Stream != info.Created.UnixNano() || applied > info.State.LastSeq ||
			info.TimeStamp.Sub(time.Unix(0, position.Time)).Abs() > recentPosition {
			if applied, err = locate(ctx, stream, position); err != nil {
				return err
			}
		}
		unread := max(info.State.FirstSeq, applied+1)
		if unread >= keepFrom {
			continue
		}
		msg, err := stream.GetMsg(ctx, unread, jetstream.WithGetMsgSubject(b.commandSubject(slot)))
		switch {
		case err == nil:
			keepFrom = min(keepFrom, msg.Sequence)
		case !errors.Is(err, jetstream.ErrMsgNotFound):
			return fmt.Errorf("find a slot's next command: %w", err)
		}
	}
	if keepFrom <= info.State.FirstSeq {
		return nil
	}
	return stream.Purge(ctx, jetstream.WithPurgeSequence(keepFrom))
}
