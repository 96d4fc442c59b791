package bus

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/millrace-dev/millrace/internal/wire"
)

// locate returns the sequence up to which a position has dealt with the stream as it is now.
//
// If NATS has lost that very message, it goes by the time. Older messages must not be decided again:
// one that was refused could be taken now. If a clock misleads it, senders repeat what it passes over.
func locate(ctx context.Context, stream jetstream.Stream, position wire.Position) (uint64, error) {
	info := stream.CachedInfo()
	state := info.State
	if state.Msgs == 0 {
		return 0, nil
	}
	if position.Stream == info.Created.UnixNano() && state.FirstSeq <= position.Seq && position.Seq <= state.LastSeq {
		if at, err := storedAt(ctx, stream, position.Seq); err != nil || at == position.Time {
			return position.Seq, err
		}
	}
	if state.FirstTime.UnixNano() > position.Time {
		return 0, nil
	}
	older, newer := state.FirstSeq, state.LastSeq+1
	for newer-older > 1 {
		middle := older + (newer-older)/2
		switch at, err := storedAt(ctx, stream, middle); {
		case err != nil:
			return 0, err
		case at <= position.Time:
			older = middle
		default:
			newer = middle
		}
	}
	return older, nil
}

// storedAt is a message's time, or zero if it has just been trimmed.
func storedAt(ctx context.Context, stream jetstream.Stream, seq uint64) (int64, error) {
	msg, err := stream.GetMsg(ctx, seq)
	switch {
	case errors.Is(err, jetstream.ErrMsgNotFound):
		return 0, nil
	case err != nil:
		return 0, fmt.Errorf("check a position in the command stream: %w", err)
	}
	return msg.Time.UnixNano(), nil
}
