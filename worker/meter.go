package worker

import (
	"math"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/millrace-dev/millrace/internal/view"
	"github.com/millrace-dev/millrace/worker/internal/partition"
)

// reportWindow is the time that a report's rates cover.
const reportWindow = 3 * time.Second

// A meter measures the loop, for Prometheus and for the worker's report.
type meter struct {
	registry                     *prometheus.Registry
	batchSize, commitTime        prometheus.Histogram
	failures, requeued, setAside prometheus.Counter
	relayFailures                prometheus.Counter
	runs                         *runMeter
	cachedRuns, skew, unreadable atomic.Int64

	mu      sync.Mutex
	slots   []int
	totals  totals
	samples []totals
}

// totals are sums since the worker started.
type totals struct {
	at                   time.Time
	batches, commands    int
	lag, committing, cpu time.Duration
}

func newMeter() *meter {
	m := &meter{registry: prometheus.NewRegistry()}
	m.registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	const prefix = "millrace_worker_"
	with := promauto.With(m.registry)
	histogram := func(name, help string, buckets []float64) prometheus.Histogram {
		return with.NewHistogram(prometheus.HistogramOpts{Name: prefix + name, Help: help, Buckets: buckets})
	}
	counter := func(name, help string) prometheus.Counter {
		return with.NewCounter(prometheus.CounterOpts{Name: prefix + name, Help: help})
	}
	gauge := func(name, help string, read func(view.Partition) float64) {
		with.NewGaugeFunc(prometheus.GaugeOpts{Name: prefix + name, Help: help}, func() float64 { return read(m.report()) })
	}
	m.batchSize = histogram("batch_commands", "Commands in a committed batch.", prometheus.ExponentialBuckets(1, 4, 8))
	m.commitTime = histogram("commit_seconds", "Time to commit and publish a batch.", prometheus.ExponentialBuckets(0.0005, 2, 14))
	m.failures = counter("failures_total", "Times that the worker dropped its state and claimed its slots again.")
	m.requeued = counter("requeued_tasks_total", "Attempts that were queued again, as they were handed back or lost.")
	m.setAside = counter("set_aside_runs_total", "Runs that were paused because they could not be decided.")
	with.NewCounterFunc(prometheus.CounterOpts{Name: prefix + "unreadable_rows_total", Help: "Times that an inbox or outbox row could not be read."},
		func() float64 { return float64(m.unreadable.Load()) })
	m.relayFailures = counter("event_failures_total", "Times that lifecycle events could not be published.")
	m.runs = newRunMeter(with)
	gauge("slots", "Slots that the worker serves.", func(r view.Partition) float64 { return float64(len(r.Slots)) })
	gauge("lag_seconds", "How long commands wait before the worker reads them.", func(r view.Partition) float64 { return r.LagMS / 1000 })
	gauge("cached_runs", "Runs in memory.", func(r view.Partition) float64 { return float64(r.CachedRuns) })
	gauge("clock_skew_seconds", "How far the clock is ahead of the database's.", func(r view.Partition) float64 { return r.ClockSkewMS / 1000 })
	return m
}

func (m *meter) record(batch *partition.Batch, took time.Duration) {
	m.batchSize.Observe(float64(batch.Commands))
	m.commitTime.Observe(took.Seconds())
	m.requeued.Add(float64(batch.Requeued))
	m.setAside.Add(float64(batch.SetAside))
	m.runs.record(&batch.Observed)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.totals.batches++
	m.totals.commands += batch.Commands
	m.totals.lag += batch.Lag
	m.totals.committing += took
}

func (m *meter) setSlots(slots []int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.slots = slots
}

// leads reports whether this worker does the engine's housekeeping, which goes with slot 0.
func (m *meter) leads() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return len(m.slots) > 0 && m.slots[0] == 0
}

// sample moves the report's window up to now.
func (m *meter) sample(now time.Time) {
	var usage syscall.Rusage
	// It fails only for bad arguments.
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.totals.at, m.totals.cpu = now, time.Duration(usage.Utime.Nano()+usage.Stime.Nano())
	m.samples = append(m.samples, m.totals)
	for len(m.samples) > 2 && now.Sub(m.samples[1].at) >= reportWindow {
		m.samples = m.samples[1:]
	}
}

func (m *meter) report() view.Partition {
	m.mu.Lock()
	defer m.mu.Unlock()
	report := view.Partition{Slots: m.slots, CachedRuns: int(m.cachedRuns.Load()), ClockSkewMS: milliseconds(time.Duration(m.skew.Load()))}
	if len(m.samples) < 2 {
		return report
	}
	first, last := m.samples[0], m.samples[len(m.samples)-1]
	seconds := max(last.at.Sub(first.at).Seconds(), 0.001)
	commands, batches := float64(last.commands-first.commands), max(last.batches-first.batches, 1)
	report.CommandsPerSecond = round(commands / seconds)
	report.BatchSize = round(commands / float64(batches))
	report.LagMS = milliseconds((last.lag - first.lag) / time.Duration(batches))
	report.CPU = round((last.cpu - first.cpu).Seconds() / seconds)
	report.DatabaseShare = round(min((last.committing-first.committing).Seconds()/seconds, 1))
	return report
}

func milliseconds(d time.Duration) float64 { return round(d.Seconds() * 1000) }

func round(x float64) float64 { return math.Round(x*1000) / 1000 }
