package testenv

import (
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"
)

// Patience bounds a wait for something that must happen. It allows for a heavily loaded machine.
const Patience = 2 * time.Minute

var builds sync.Map

// Binary builds a main package of this module, such as "cmd/millrace", once for each test binary.
// Any user may run the result.
func Binary(t testing.TB, pkg string) string {
	t.Helper()
	return build(t, "github.com/millrace-dev/millrace/"+pkg, path.Base(pkg))
}

func build(t testing.TB, pkg, name string) string {
	t.Helper()
	binary := filepath.Join(shared.dir, name)
	once, _ := builds.LoadOrStore(pkg, sync.OnceValue(func() error {
		if output, err := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-w", "-o", binary, pkg).CombinedOutput(); err != nil {
			return fmt.Errorf("build %s: %w\n%s", pkg, err, output)
		}
		if err := os.Chmod(binary, 0o755); err != nil {
			return err
		}
		return os.Chmod(shared.dir, 0o711)
	}))
	ensure(t, once.(func() error))
	return binary
}

// A Process is a program that runs beside a test. It is killed when the test ends.
type Process struct {
	t      testing.TB
	cmd    *exec.Cmd
	exited chan struct{}

	mu     sync.Mutex
	output strings.Builder
}

// Launch starts a command, and collects what it prints.
func Launch(t testing.TB, cmd *exec.Cmd) *Process {
	t.Helper()
	p := &Process{t: t, cmd: cmd, exited: make(chan struct{})}
	cmd.Stdout, cmd.Stderr = p, p
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		_ = cmd.Wait() // Exit gives the code.
		close(p.exited)
	}()
	t.Cleanup(func() {
		_ = cmd.Process.Kill() // It may have exited.
		<-p.exited
		if t.Failed() {
			t.Logf("%s printed:\n%s", cmd, p.Output())
		}
	})
	return p
}

// Write takes the program's output.
func (p *Process) Write(data []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.output.Write(data)
}

// Output is all that the program has printed so far, on either stream.
func (p *Process) Output() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.output.String()
}

// Await waits for the output to match a pattern, and returns the pattern's last group.
func (p *Process) Await(pattern string) string {
	p.t.Helper()
	wanted, giveUp := regexp.MustCompile(pattern), time.After(Patience)
	for exited := false; ; {
		if match := wanted.FindStringSubmatch(p.Output()); match != nil {
			return match[len(match)-1]
		} else if exited {
			p.t.Fatalf("the program exited without printing %q", pattern)
		}
		select {
		case <-p.exited:
			exited = true
		case <-giveUp:
			p.t.Fatalf("the program did not print %q", pattern)
		case <-time.After(10 * time.Millisecond):
		}
	}
}

// PID is the program's process id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Running reports whether the program has not exited.
func (p *Process) Running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

// Kill ends the program at once, and waits for that.
func (p *Process) Kill() {
	p.t.Helper()
	p.Signal(os.Kill)
	p.Exit()
}

// Signal sends a signal to the program.
func (p *Process) Signal(signal os.Signal) {
	p.t.Helper()
	if err := p.cmd.Process.Signal(signal); err != nil {
		p.t.Fatal(err)
	}
}

// Exit waits for the program to end, and returns its exit code, or -1 if a signal killed it.
func (p *Process) Exit() int {
	p.t.Helper()
	select {
	case <-p.exited:
	case <-time.After(Patience):
		p.t.Fatal("the program did not exit")
	}
	return p.cmd.ProcessState.ExitCode()
}
