package controllers_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/millrace-dev/millrace/api/v1alpha1"
	"github.com/millrace-dev/millrace/internal/config"
)

func TestEachBoundOfAnEngineIsExact(t *testing.T) {
	w := newWorld(t)
	number := func(format string) func(int) string { return func(n int) string { return fmt.Sprintf(format, n) } }
	list := func(format, item string) func(int) string {
		return func(n int) string {
			items := make([]string, n)
			for i := range items {
				items[i] = fmt.Sprintf(item, i)
			}
			return fmt.Sprintf(format, strings.Join(items, ", "))
		}
	}
	for i, c := range []struct {
		limit     int
		spec      func(int) string
		inAnyFile bool
	}{
		{1024, number("slots: %d"), true},
		{64, number("partitions: %d"), true},
		{100_000, number("batch: {maxMessages: %d}"), true},
		{100_000, number("services: {a: {maxInFlight: %d}}"), true},
		{999_999_999, number("services: {a: {rate: %d/s}}"), true},
		{100, number("gateway: {replicas: %d}"), false},
		{1000, list("services: {%s}", "s%d: {maxInFlight: 1}"), false},
		{256, list("http: {allowedHosts: [%s]}", "h%d.example"), false},
		{64, list("http: {secrets: [%s]}", "{name: s%d, hosts: [a.example], secretRef: {name: a, key: b}}"), false},
		{64, list("http: {secrets: [{name: s, hosts: [%s], secretRef: {name: a, key: b}}]}", "h%d.example"), false},
	} {
		apply := func(n int) error {
			return w.tryApply(w.resource(v1alpha1.EngineKind, fmt.Sprint("e", i), backends+c.spec(n)))
		}
		assert.Error(t, apply(c.limit+1), c.spec(2))
		assert.NoError(t, apply(c.limit), c.spec(2))
		if c.inAnyFile {
			assert.ErrorContains(t, parseEngine(c.spec(c.limit+1)), fmt.Sprint(c.limit))
			assert.NoError(t, parseEngine(c.spec(c.limit)))
		}
	}
}

func TestEachBoundOfAWorkflowIsExact(t *testing.T) {
	w := newOperatedWorld(t)
	w.connect("shop")
	w.applyEngine("shop", "")
	for i, c := range []struct {
		limit int
		spec  func(int) string
	}{
		{63, func(n int) string { return "steps: [{name: " + strings.Repeat("a", n) + ", value: 1}]" }},
		{10_000, func(n int) string {
			return fmt.Sprintf("steps: [{name: a, value: 1}], concurrency: {key: k, limit: %d}", n)
		}},
		{16 << 10, func(n int) string { return `steps: [{name: a, value: "${'` + strings.Repeat("a", n-2) + `'}"}]` }},
		{20_000, func(n int) string {
			steps := make([]string, n)
			for i := range steps {
				steps[i] = fmt.Sprintf("{name: s%d, value: 1}", i)
			}
			return "steps: [" + strings.Join(steps, ",") + "]"
		}},
	} {
		apply := func(n int) *unstructured.Unstructured {
			return w.apply("Workflow", fmt.Sprintf("w%d-%d", i, n), "engineRef: {name: shop}, "+c.spec(n))
		}
		w.awaitCondition(apply(c.limit), ready, "Registered")
		assert.Contains(t, w.awaitCondition(apply(c.limit+1), stalled, "Invalid"), fmt.Sprint(c.limit))
	}
}

// The schema cannot compare these, so the operator reports them, with the code that reads a file.
func TestEachBoundOfASizeOrATimeIsExact(t *testing.T) {
	for at, beyond := range map[string]string{
		"batch: {maxBytes: 256Mi}":     "batch: {maxBytes: 268435457}",
		"batch: {maxWait: 10s}":        "batch: {maxWait: 10001ms}",
		"nats: {replicas: 5}":          "nats: {replicas: 6}",
		"nats: {maxStreamBytes: 16Mi}": "nats: {maxStreamBytes: 16777215}",
	} {
		assert.NoError(t, parseEngine(at))
		assert.ErrorContains(t, parseEngine(beyond), "but must be")
	}
}

func parseEngine(spec string) error {
	_, err := config.Parse(fmt.Appendf(nil, "{apiVersion: %s, kind: %s, spec: {%s}}", v1alpha1.GroupVersion, v1alpha1.EngineKind, spec))
	return err
}
