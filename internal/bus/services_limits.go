package bus

import (
	"fmt"
	"time"
)

// LimitsLifetime is how long a service's limits may be relied on without a notice or a reconnect. It
// bounds the harm of a notice that was lost.
const LimitsLifetime = 15 * time.Second

func (b *Bus) limitsSubject() string { return b.prefix + ".limits" }

// PublishLimitsChanged tells executors and gateways to ask a service's limiter again.
func (b *Bus) PublishLimitsChanged(service string) {
	b.publishBestEffort(b.limitsSubject(), []byte(service))
}

// OnLimitsChanged calls handle with the service of every such notice, until stop is called.
func (b *Bus) OnLimitsChanged(handle func(service string)) (stop func(), err error) {
	stop, err = b.onMessage(b.limitsSubject(), func(data []byte) { handle(string(data)) })
	if err != nil {
		return nil, fmt.Errorf("subscribe to changes of limits: %w", err)
	}
	return stop, nil
}
