package bus

import (
	"fmt"

	"github.com/millrace-dev/millrace/internal/wire"
)

// A worker awaits no acknowledgement of what it publishes, and has nothing to do about a failure:
// the outbox repeats lost tasks, senders repeat unanswered commands, and polls find what a lost
// nudge left. The partition publishes nothing that is over MaxMessageBytes.
func (b *Bus) publishBestEffort(subject string, data []byte) { _ = b.conn().Publish(subject, data) }

// PublishTasks queues an encoded wire.Tasks.
func (b *Bus) PublishTasks(service string, tasks []byte) {
	b.publishBestEffort(b.taskSubject(service), tasks)
}

// PublishAnswers sends an encoded wire.Answers to an envelope's reply subject.
func (b *Bus) PublishAnswers(reply string, answers []byte) { b.publishBestEffort(reply, answers) }

// PublishResumed tells senders to repeat their unanswered commands for some slots.
func (b *Bus) PublishResumed(slots []int) {
	b.publishBestEffort(b.resumedSubject(), encodeSlots(slots))
}

func (b *Bus) nudgeSubject() string { return b.prefix + ".nudge" }

// Nudge tells workers that some slots' inboxes have rows or, with no slots, that the roster has changed.
func (b *Bus) Nudge(slots []int) { b.publishBestEffort(b.nudgeSubject(), encodeSlots(slots)) }

// OnNudge calls handle with every nudge until stop is called.
func (b *Bus) OnNudge(handle func(slots []uint32)) (stop func(), err error) {
	stop, err = b.onMessage(b.nudgeSubject(), func(data []byte) {
		var nudge wire.Slots
		if wire.Unmarshal(data, &nudge) == nil {
			handle(nudge.Slots)
		}
	})
	if err != nil {
		return nil, fmt.Errorf("subscribe to nudges: %w", err)
	}
	return stop, nil
}

func encodeSlots(slots []int) []byte {
	notice := &wire.Slots{Format: wire.Format}
	for _, slot := range slots {
		notice.Slots = append(notice.Slots, uint32(slot))
	}
	return wire.Marshal(notice)
}
