package bus

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/millrace-dev/millrace/internal/view"
)

// Services describes, by name, each service that has queued tasks or has lately had an executor.
func (b *Bus) Services(ctx context.Context) ([]view.Service, error) {
	if !b.Connected() {
		return nil, errDisconnected
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	stream, err := b.js().Stream(ctx, b.taskStream())
	if err != nil {
		return nil, fmt.Errorf("open the task stream: %w", err)
	}
	info, err := stream.Info(ctx, jetstream.WithSubjectFilter(b.taskSubject("*")))
	if err != nil {
		return nil, fmt.Errorf("count the queued tasks: %w", err)
	}
	services := map[string]view.Service{}
	for subject, messages := range info.State.Subjects {
		name := strings.TrimPrefix(subject, b.taskSubject(""))
		services[name] = view.Service{Name: name, Queued: messages}
	}
	consumers := stream.ListConsumers(ctx)
	for consumer := range consumers.Info() {
		services[consumer.Name] = view.Service{
			Name: consumer.Name, Queued: consumer.NumPending, InFlight: uint64(consumer.NumAckPending), Executors: consumer.NumWaiting,
		}
	}
	if err := consumers.Err(); err != nil {
		return nil, fmt.Errorf("list the task queues: %w", err)
	}
	return slices.SortedFunc(maps.Values(services), func(a, b view.Service) int { return strings.Compare(a.Name, b.Name) }), nil
}
