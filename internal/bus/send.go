package bus

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/millrace-dev/millrace/internal/wire"
)

// ErrStreamFull means that NATS refused a message for lack of room.
var ErrStreamFull = errors.New("the engine's command stream is full")

var errDisconnected = errors.New("the connection to NATS is down")

const (
	// A status message has no body, and its code in a header.
	statusHeader       = "Status"
	descriptionHeader  = "Description"
	statusNoResponders = "503"

	codeStoreFailed    jetstream.ErrorCode = 10077
	codeTooManyPending jetstream.ErrorCode = 10167

	// mailBuffer is how many messages wait for a sender. Any more are dropped, and made good by repeats.
	mailBuffer = 1 << 14
	// envelopeFraming is at least what an envelope takes beside its reply subject and commands.
	envelopeFraming = 16
)

// A Mailbox is a sender's end of the bus: it publishes envelopes, and receives all that comes of
// them on one channel. Its methods are for one goroutine.
type Mailbox struct {
	bus          *Bus
	mail         chan *nats.Msg
	unsubscribes []func()
	// Receipts come to inbox plus an envelope's number, and answers to reply.
	inbox, reply string
	buffer       []byte
}

// Mail is one message for a sender. One of its fields is set.
type Mail struct {
	Answers []*wire.Answer
	Receipt *Receipt
	// Resumed names slots whose worker has forgotten its waiters, and may have missed commands.
	Resumed []uint32
}

// A Receipt says whether NATS stored an envelope.
type Receipt struct {
	Envelope uint64
	Err      error
}

// OpenMailbox subscribes to a fresh inbox.
func (b *Bus) OpenMailbox() (*Mailbox, error) {
	m := &Mailbox{bus: b, mail: make(chan *nats.Msg, mailBuffer), inbox: b.conn().NewInbox() + "."}
	m.reply = m.inbox + "a"
	for _, subject := range []string{m.inbox + "*", b.resumedSubject()} {
		stop, err := b.subscribe(func(conn *nats.Conn) (*nats.Subscription, error) { return conn.ChanSubscribe(subject, m.mail) })
		if err != nil {
			m.Close()
			return nil, fmt.Errorf("subscribe to answers: %w", err)
		}
		m.unsubscribes = append(m.unsubscribes, stop)
	}
	return m, nil
}

// Close ends the subscriptions.
func (m *Mailbox) Close() {
	for _, unsubscribe := range m.unsubscribes {
		unsubscribe()
	}
}

// Capacity is how many bytes of commands fit in one envelope.
func (m *Mailbox) Capacity() int { return m.bus.MaxMessageBytes() - len(m.reply) - envelopeFraming }

// Send publishes commands as one envelope. A Receipt with the same number follows, unless it is lost.
func (m *Mailbox) Send(number uint64, slot int, commands []*wire.Command) error {
	envelope := wire.Envelope{Format: wire.Format, Reply: m.reply, Commands: commands}
	size := envelope.SizeVT()
	m.buffer = slices.Grow(m.buffer[:0], size)[:size]
	if _, err := envelope.MarshalToSizedBufferVT(m.buffer); err != nil {
		return err
	}
	return m.bus.request(m.bus.commandSubject(slot), m.inbox+strconv.FormatUint(number, 10), m.buffer)
}

// request publishes a message whose replies the caller has subscribed to.
func (b *Bus) request(subject, reply string, data []byte) error {
	err := b.conn().PublishRequest(subject, reply, data)
	if errors.Is(err, nats.ErrReconnectBufExceeded) || errors.Is(err, nats.ErrConnectionClosed) && !b.isClosed() {
		return errDisconnected
	}
	return err
}

// Incoming delivers the messages to pass to Open.
func (m *Mailbox) Incoming() <-chan *nats.Msg { return m.mail }

// Open decodes a message from Incoming.
func (m *Mailbox) Open(msg *nats.Msg) (Mail, error) {
	if msg.Subject == m.reply {
		var answers wire.Answers
		err := wire.Unmarshal(msg.Data, &answers)
		return Mail{Answers: answers.Answers}, err
	}
	if number, ok := strings.CutPrefix(msg.Subject, m.inbox); ok {
		envelope, err := strconv.ParseUint(number, 10, 64)
		return Mail{Receipt: &Receipt{Envelope: envelope, Err: m.storeError(msg)}}, err
	}
	var resumed wire.Slots
	err := wire.Unmarshal(msg.Data, &resumed)
	return Mail{Resumed: resumed.Slots}, err
}

// storeError reads JetStream's acknowledgement of a publish.
func (m *Mailbox) storeError(ack *nats.Msg) error {
	if ack.Header.Get(statusHeader) == statusNoResponders {
		return fmt.Errorf("%w: %q has no command stream on this NATS; check that its workers run", ErrNoEngine, m.bus.engine)
	}
	if !bytes.Contains(ack.Data, []byte(`"error":`)) {
		return nil
	}
	var response struct {
		Error jetstream.APIError `json:"error"`
	}
	if err := json.Unmarshal(ack.Data, &response); err != nil {
		return fmt.Errorf("read the acknowledgement from NATS: %w", err)
	}
	if code := response.Error.ErrorCode; code == codeStoreFailed || code == codeTooManyPending {
		return fmt.Errorf("%w: %s", ErrStreamFull, response.Error.Description)
	}
	return &response.Error
}
