package partition

import (
	"math"
	"slices"
	"time"

	"github.com/millrace-dev/millrace/internal/wire"
)

// A watcher is a call that waits for a run to finish. It lives only in memory: its sender asks again.
type watcher struct {
	reply   string
	call    uint64
	slot    int
	created bool
	expires time.Time
}

// watchers has the watchers of each run id.
type watchers map[string][]watcher

func (ws watchers) add(id string, w watcher) {
	i := slices.IndexFunc(ws[id], func(old watcher) bool { return old.call == w.call && old.reply == w.reply })
	if i < 0 {
		ws[id] = append(ws[id], w)
	} else {
		ws[id][i].expires = w.expires
	}
}

func (ws watchers) keep(wanted func(watcher) bool) {
	for id, list := range ws {
		if ws[id] = slices.DeleteFunc(list, func(w watcher) bool { return !wanted(w) }); len(ws[id]) == 0 {
			delete(ws, id)
		}
	}
}

// answerOrWatch answers a command that a run has taken, and arranges for the outcome if it wants it.
func (d *decision) answerOrWatch(r *run, command *wire.Command, reply string, answer *wire.Answer) {
	awaits := command.GetAwait() != nil
	switch {
	case !awaits && !command.Watch:
	case r.row.Status.Finished():
		answer.Outcome = r.outcome()
		d.bytes += answer.Outcome.SizeVT()
	default:
		d.watchers.add(r.row.ID, watcher{reply, command.Call, r.row.Slot(), answer.Created, d.now.Add(wire.WatchLifetime)})
		if awaits {
			return
		}
	}
	d.reply(reply, answer)
}

// announce tells a finished run's watchers.
func (d *decision) announce(r *run) {
	for _, w := range d.watchers[r.row.ID] {
		answer := &wire.Answer{Call: w.call, Created: w.created, Outcome: r.outcome()}
		r.describe(answer)
		d.reply(w.reply, answer)
	}
	delete(d.watchers, r.row.ID)
}

func (d *decision) reply(to string, answer *wire.Answer) {
	answers := d.answers.at(to)
	*answers = append(*answers, answer)
}

func (d *decision) sealAnswers() {
	for reply, answers := range d.answers.all() {
		for chunk := range pack(answers, math.MaxInt, d.packBytes()) {
			data := wire.Marshal(&wire.Answers{Format: wire.Format, Answers: chunk})
			if len(data) > d.env.MaxMessageBytes {
				data = wire.Marshal(&wire.Answers{Format: wire.Format, Answers: d.refuseOversized(chunk[0], len(data))})
			}
			d.batch.answers = append(d.batch.answers, message{reply, data})
		}
	}
}

// refuseOversized replaces an answer that NATS would drop, and its caller ask for without end. So large an answer is alone in its message.
func (d *decision) refuseOversized(answer *wire.Answer, size int) []*wire.Answer {
	refused := &wire.Answer{Call: answer.Call, Refusal: wire.Refuse(wire.Refusal_TOO_LARGE,
		"the answer has %d bytes, over the limit of %d that is the NATS server's max_payload: raise that", size, d.env.MaxMessageBytes)}
	if answer.Outcome == nil {
		return []*wire.Answer{refused}
	}
	// The command has taken effect, which its sender must hear first.
	answer.Outcome = nil
	return []*wire.Answer{answer, refused}
}

func (d *decision) packBytes() int { return min(packBytes, d.env.MaxMessageBytes/2) }
