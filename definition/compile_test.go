package definition_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace-dev/millrace/definition"
	"github.com/millrace-dev/millrace/internal/expr"
)

func compile(t *testing.T, spec string) *definition.Workflow {
	t.Helper()
	documents, err := definition.Parse([]byte(header + spec))
	require.NoError(t, err)
	workflow, err := definition.Compile(documents[0].Source)
	require.NoError(t, err)
	return workflow
}

// scope has an input, and gives each step its path as its result.
type scope struct {
	workflow *definition.Workflow
	input    string
}

func (scope) Charge(int) {}

func (s scope) Lookup(ref expr.Ref) *expr.Value {
	if ref.Variable == expr.Steps {
		return expr.NewValue(fmt.Appendf(nil, "%q", s.workflow.Nodes[ref.Step].Path))
	}
	return expr.NewValue([]byte(s.input))
}

func (s scope) eval(t *testing.T, template *expr.Template) string {
	t.Helper()
	value, err := template.Eval(s)
	require.NoError(t, err)
	return string(value)
}

func names(nodes []*definition.Node) string {
	var text string
	for _, node := range nodes {
		text += node.Name
	}
	return text
}

func TestOrder(t *testing.T) {
	w := compile(t, `
  steps:
    - {name: a, value: 1}
    - {name: b, value: 1}
    - {name: c, value: 1, needs: []}
    - {name: d, value: "${steps.a}", needs: [e, b, b]}
    - {name: e, value: 1, needs: []}
    - {name: f, value: "${[steps.a, steps.b, steps.c, steps.d, steps.e]}"}
    - {name: g, value: 1}`)
	var got []string
	for _, node := range w.Root.Children {
		got = append(got, names(node.Needs)+">"+node.Name+">"+names(node.Dependents))
	}
	assert.Equal(t, []string{">a>b", "a>b>d", ">c>f", "be>d>f", ">e>d", "cd>f>g", "f>g>"}, got)
}

func TestTheLongestWorkflowNeedsOneStepEach(t *testing.T) {
	var spec strings.Builder
	spec.WriteString("  steps:\n")
	for i := range 20_000 {
		fmt.Fprintf(&spec, "    - {name: s%d, value: 1}\n", i)
	}
	steps := compile(t, spec.String()).Root.Children
	assert.Equal(t, "s19998", names(steps[19_999].Needs))
}

func TestReferencesAndPaths(t *testing.T) {
	w := compile(t, `
  steps:
    - {name: first, value: 1}
    - name: one
      steps:
        - {name: x, value: 1}
    - name: two
      forEach: [1]
      until: |
        ${result == item}
      steps:
        - {name: x, value: "${[previous, iteration, index]}"}
        - name: for
          task: a.b.c
          input: ["${steps.first}", "${steps.x}"]
          compensate: {task: a.undo, input: "${steps.for}"}
  finally:
    - {name: last, value: "${steps.two}"}
  output: "${steps.one}"`)
	var paths []string
	for i, node := range w.Nodes {
		assert.Equal(t, i, node.Index)
		paths = append(paths, node.Path)
	}
	assert.Equal(t, []string{"", "first", "one", "two", "one.x", "two.x", "two.for", "two.for/compensate", "", "last"}, paths)

	s, task := scope{workflow: w}, w.Nodes[6]
	assert.Equal(t, []string{"a", "b.c"}, []string{task.Service, task.Task})
	assert.JSONEq(t, `["first","two.x"]`, s.eval(t, task.Input))
	assert.JSONEq(t, `"two.for"`, s.eval(t, task.Compensate.Input))
	assert.JSONEq(t, `"two"`, s.eval(t, w.Finally.Children[0].Input))
	assert.JSONEq(t, `"one"`, s.eval(t, w.Output))
}

func TestRetryDefaults(t *testing.T) {
	for retry, want := range map[string]string{
		"null":                             "10 1s 0s",
		"{backoff: 1d}":                    "10 24h0m0s 0s",
		"{maxAttempts: 1, maxBackoff: 1h}": "1 1s 1h0m0s",
	} {
		policy := compile(t, "  steps: [{name: a, task: a.b, retry: "+retry+"}]").Root.Children[0].Retry
		var delays [2]time.Duration
		for i, template := range []*expr.Template{policy.Backoff, policy.MaxBackoff} {
			var err error
			delays[i], err = template.Duration(nil)
			require.NoError(t, err)
		}
		assert.Equal(t, want, fmt.Sprint(policy.MaxAttempts, delays[0], delays[1]))
	}
}

func TestRequestKeepsDataAsText(t *testing.T) {
	w := compile(t, `
  steps:
    - name: a
      http:
        url: https://example.com/users/${input.id}
        query: {id: "${input.id}", tag: [1, b]}
        headers: {X-Data: "${input.header}", X-Count: 5, Authorization: {secret: token, prefix: "Bearer "}}
        body: "${input.header}"
    - {name: b, http: {url: "${input.id}"}}`)
	s := scope{input: `{"id":"../x?y","header":{"secret":"token"}}`}
	assert.JSONEq(t, `{
		"method": "POST", "url": "https://example.com/users/..%2Fx%3Fy", "query": {"id": "../x?y", "tag": [1, "b"]},
		"headers": {"Authorization": {"secret": "token", "prefix": "Bearer "}, "X-Count": "5", "X-Data": "{\"secret\":\"token\"}"},
		"body": {"secret": "token"}
	}`, s.eval(t, w.Root.Children[0].Input))
	assert.JSONEq(t, `{"method": "GET", "url": "../x?y"}`, s.eval(t, w.Root.Children[1].Input))
}

func TestCompileRefusesWhatParseWould(t *testing.T) {
	for source, want := range map[string]string{
		`{"steps":[{"name":"a","slep":"1s"}]}`: `step "a": slep: unknown field; did you mean "sleep"?`,
		`null`:                                 "spec.steps: needs at least one step",
		``:                                     "expected one spec, found 0",
	} {
		_, err := definition.Compile([]byte(source))
		assert.EqualError(t, err, want)
	}
}
