package browser

import (
	"testing"

	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"

	"github.com/millrace-dev/millrace/internal/testenv/stack"
	"github.com/millrace-dev/millrace/internal/view"
)

func TestSigningInKeepsTheLink(t *testing.T) {
	d := newDesk(t, stack.Token("open-sesame"))
	d.workflow("greet", `[{name: hello, value: hi}]`)
	d.start(numbered("greet", 1)...)
	d.visit("runs/greet-0?tab=timeline&step=hello")
	d.Fill("API token", "guess")
	d.Click("Sign in")
	d.See("That token is wrong.")
	d.Fill("API token", "open-sesame")
	d.Press(kb.Enter)
	d.See("greet-0", `"hi"`)
	d.Count(".timeline a[aria-current]", 1)
	require.NotContains(t, d.Eval("location.href + document.cookie + JSON.stringify(localStorage)"), "open-sesame")

	other := chromium.NewTab(t)
	other.Open(d.Eval("location.href"))
	other.Fill("API token", "open-sesame")
	other.Click("Stay signed in on this device")
	other.Click("Sign in")
	other.See("greet-0", `"hi"`)

	d.Click("Sign out")
	d.See("API token")
	other.See("API token")
}

func TestFiltersAndPagesAreInTheLink(t *testing.T) {
	d := newDesk(t)
	d.workflow("wait", `[{name: go, signal: go}]`)
	d.start(view.Start{Workflow: "wait", ID: "untagged"})
	starts := numbered("wait", 53)
	for i := range starts {
		starts[i].Tags = []string{"a&b=c #1"}
	}
	d.start(starts...)

	d.visit("runs")
	d.Fill("Started since", "yesterday")
	d.Click("Filter")
	d.See("since must be a time")
	d.Fill("Started since", "1h")
	d.Fill("Tag", "a&b=c #1")
	// A click can come before any event that the one before it has queued.
	d.Eval(`(document.querySelector('form.filters button').click(), document.querySelector('a[href*="status=Running"]').click())`)
	require.Contains(t, d.Eval("location.hash"), "since=1h")
	d.Count("tbody tr", 50)
	d.Click("Older")
	d.Count("tbody tr", 3)

	d.Open(d.Eval("location.href"))
	d.Count("tbody tr", 3)
	d.See("Waits for the signal go")
	require.Equal(t, "a&b=c #1", d.Eval("document.querySelector('[name=tag]').value"))
	d.Click("Failed")
	d.See("No run matches")

	d.visit("runs/100%")
	d.See(`There is no run "100%"`)
	d.visit("constructor")
	d.See("There is no page at this address.")
}

func TestKeyboardAlone(t *testing.T) {
	d := newDesk(t)
	d.workflow("wait", `[{name: go, signal: go}]`)
	for _, start := range numbered("wait", 2) {
		d.start(start) // The runs of one batch are listed in any order.
	}
	tabTo := func(name string) {
		t.Helper()
		for presses := 0; d.Eval("document.activeElement.innerText") != name; presses++ {
			require.Less(t, presses, 40, "Tab does not reach %s", name)
			d.Press(kb.Tab)
		}
	}

	d.visit("")
	d.See("Healthy")
	d.Press("?")
	d.See("Go to Runs")
	d.Press(kb.Escape)
	d.Count("dialog", 0)
	d.Press("gr")
	d.Count("tbody tr", 2)
	d.Press("jjkx")
	d.See("1 run selected")
	require.Equal(t, "wait-1", d.Eval("document.activeElement.innerText"), "drawing keeps the focus")
	tabTo("Cancel")
	d.Press(kb.Enter + "too late" + kb.Enter)
	require.Contains(t, d.outcome("wait-1").Error.Message, "too late")
	d.Count("dialog", 0)

	d.Press("/wait-0" + kb.Enter)
	d.See("Send signal")
	tabTo("Send signal")
	d.Press(kb.Enter + "true")
	tabTo("Send")
	d.Press(kb.Enter)
	require.Equal(t, "true", string(d.outcome("wait-0").Output))
	d.Count("dialog", 0)

	const background = "getComputedStyle(document.body).backgroundColor"
	before := d.Eval(background)
	d.Press("t")
	after := d.Eval(background)
	require.NotEqual(t, before, after)
	d.visit("")
	require.Equal(t, after, d.Eval(background), "the theme is remembered")
}
