package renderer

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"reflect"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tenderfleet/tender/internal/clock"
	"github.com/tenderfleet/tender/internal/redact"
)

var (
	echo = Program[map[string]any, map[string]any]{Name: "echo", Main: func(_ *Call, in map[string]any) (map[string]any, error) { return in, nil }}
	// act tells the parent its process id if asked to, and then does the deed.
	act = Program[deed, string]{Name: "act", Main: func(call *Call, d deed) (string, error) {
		if d.Tell {
			call.Ask(strconv.Itoa(os.Getpid()))
		}
		return deeds[d.Name](call), nil
	}}
)

type deed struct {
	Name string
	Tell bool
}

// grabbed outlives its job, so the child still holds it when the job has ended.
var grabbed []byte

var deeds = map[string]func(*Call) string{
	"pid":         func(*Call) string { return strconv.Itoa(os.Getpid()) },
	"environment": func(*Call) string { return strings.Join(os.Environ(), " ") },
	"descriptor": func(*Call) string {
		_, err := unix.FcntlInt(inheritedDescriptor, unix.F_GETFD, 0)
		return fmt.Sprint(err)
	},
	"content": func(call *Call) string {
		text, _ := Content(call, func(data []byte) (string, int, error) { return string(data), len(data), nil })
		return text
	},
	"ask":   func(call *Call) string { return string(call.Ask("a")) + string(call.Ask("a")) },
	"flood": func(*Call) string { return strings.Repeat("x", 2<<20) },
	"panic": func(*Call) string { panic("hunter2") },
	"recurse": func(*Call) string {
		self := map[string]any{}
		self["self"] = self
		return fmt.Sprint(self)
	},
	"hoard": func(*Call) string {
		for kept := []string{}; ; {
			kept = append(kept, strings.Repeat("x", 1<<20))
		}
	},
	"grab": func(*Call) string {
		grabbed = make([]byte, 200<<20)
		return strconv.Itoa(len(grabbed))
	},
	"spin": func(*Call) string {
		for {
			clock.ProcessorTime()
		}
	},
	"toil": func(*Call) string {
		for until := clock.ProcessorTime() + 200*time.Millisecond; clock.ProcessorTime() < until; {
			continue
		}
		return "done"
	},
}

const inheritedDescriptor = 200

func init() { Register(echo, act) }

func testLimits() Limits {
	l := DefaultLimits()
	l.Light.Time, l.LightSlots, l.Stack, l.Output, l.Answers = 50*time.Millisecond, 1, 8<<20, 1<<20, 1<<20
	return l
}

func newRenderer(l Limits) Renderer { return Renderer{Pool: NewPool(l), Owner: "test"} }

func do(ctx context.Context, r Renderer, name string) (string, error) {
	return act.Run(ctx, r, Job{Stage: StageChart, File: name}, deed{Name: name})
}

func mustDo(t *testing.T, r Renderer, name string) string {
	t.Helper()
	out, err := do(t.Context(), r, name)
	if err != nil {
		t.Fatal(err)
	}
	return out
}

// start returns once a child has begun the deed.
func start(ctx context.Context, r Renderer, name string) (pid int, result <-chan error) {
	pids, done := make(chan int, 8), make(chan error, 1)
	job := Job{Stage: StageChart, File: name, Answer: func(_ context.Context, question string) ([]byte, error) {
		pid, err := strconv.Atoi(question)
		pids <- pid
		return nil, err
	}}
	go func() {
		_, err := act.Run(ctx, r, job, deed{Name: name, Tell: true})
		done <- err
	}()
	return <-pids, done
}

func alive(pid int) bool { return syscall.Kill(pid, 0) == nil }

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for !holds() {
		if clock.Sleep(ctx, 5*time.Millisecond) != nil {
			t.Fatalf("waited in vain until %s", what)
		}
	}
}

func TestValuesKeepTheirTypes(t *testing.T) {
	in := map[string]any{
		"whole": int64(1) << 60, "float": 1.0, "null": nil, "bytes": "\xff", "none": []any{}, "empty": map[string]any{}, "list": []any{nil, true},
	}
	out, err := echo.Run(t.Context(), newRenderer(testLimits()), Job{}, in)
	if err != nil || !reflect.DeepEqual(out, in) {
		t.Errorf("got %#v, %v", out, err)
	}
}

func TestPastALimitOnlyTheJobFails(t *testing.T) {
	for name, c := range map[string]struct {
		heavy Allowance
		want  string
	}{
		"recurse": {Allowance{512 << 20, time.Minute}, "limit of 8 MiB of memory for nested calls"},
		"hoard":   {Allowance{160 << 20, time.Minute}, "limit of 160 MiB of memory"},
		"grab":    {Allowance{160 << 20, time.Minute}, "limit of 160 MiB of memory"},
		"spin":    {Allowance{512 << 20, 200 * time.Millisecond}, "limit of 200ms of processor time"},
		"flood":   {Allowance{512 << 20, time.Minute}, "limit of 1 MiB of output"},
	} {
		t.Run(name, func(t *testing.T) {
			l := testLimits()
			l.Heavy = c.heavy
			r := newRenderer(l)
			_, err := do(t.Context(), r, name)
			failure, _ := errors.AsType[*Error](err)
			if failure == nil || !failure.Lasting || failure.File != name || !strings.Contains(failure.Limit, c.want) || redact.Public(err) != err.Error() {
				t.Fatalf("got %v, want a lasting and public %q", err, c.want)
			}
			idle := mustDo(t, r, "pid")
			// Were the same input run again, it would end the idle child.
			if _, again := do(t.Context(), r, name); !reflect.DeepEqual(again, err) || mustDo(t, r, "pid") != idle {
				t.Errorf("the same input was run again, or failed otherwise: %v", again)
			}
		})
	}
}

func TestAPanicLastsAndAKillDoesNot(t *testing.T) {
	r := newRenderer(testLimits())
	_, err := do(t.Context(), r, "panic")
	if death, is := errors.AsType[DeathError](err); !is || !death.IsLasting() || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("a panic gives %v", err)
	}
	pid, result := start(t.Context(), r, "spin")
	_ = syscall.Kill(pid, syscall.SIGKILL)
	err = <-result
	if death, is := errors.AsType[DeathError](err); !is || death.IsLasting() {
		t.Errorf("a kill gives %v", err)
	}
}

func TestTheEndOfTheContextEndsTheChild(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	pid, result := start(ctx, newRenderer(testLimits()), "spin")
	cancel()
	if err := <-result; !errors.Is(err, context.Canceled) || alive(pid) {
		t.Errorf("got %v, and the child is alive: %t", err, alive(pid))
	}
}

func TestAChildIsUsedAgainAndKeepsContent(t *testing.T) {
	r := newRenderer(DefaultLimits())
	for _, c := range []struct{ digest, sent, want string }{{"a", "one", "one"}, {"b", "two", "two"}, {"a", "not asked for", "one"}} {
		got, err := act.Run(t.Context(), r, Job{Digest: c.digest, Content: []byte(c.sent)}, deed{Name: "content"})
		if err != nil || got != c.want {
			t.Errorf("got %q, %v, want %q", got, err, c.want)
		}
	}
}

func TestAnIdleChildExits(t *testing.T) {
	l := testLimits()
	l.Idle = time.Millisecond
	r := newRenderer(l)
	pid, _ := strconv.Atoi(mustDo(t, r, "pid"))
	eventually(t, "the child has exited", func() bool { return !alive(pid) })
	mustDo(t, r, "pid")
}

func TestAChildHasNoSecretsOfItsParent(t *testing.T) {
	t.Setenv("TENDER_TOKEN", "hunter2")
	// Unlike Go's own descriptors, a duplicate stays open across exec.
	if err := unix.Dup2(int(os.Stdin.Fd()), inheritedDescriptor); err != nil {
		t.Fatal(err)
	}
	defer unix.Close(inheritedDescriptor)
	r := newRenderer(testLimits())
	if got := mustDo(t, r, "environment"); strings.Contains(got, "hunter2") || strings.Contains(got, "HOME") {
		t.Errorf("the child's environment is %s", got)
	}
	if got := mustDo(t, r, "descriptor"); got != syscall.EBADF.Error() {
		t.Errorf("the child's look at an inherited descriptor gives %s", got)
	}
}

const parentVariable = "TENDER_TEST_PARENT"

func TestABusyChildEndsWithAKilledParent(t *testing.T) {
	if os.Getenv(parentVariable) != "" {
		l := testLimits()
		l.Heavy.Time = time.Hour
		pid, _ := start(t.Context(), newRenderer(l), "spin")
		fmt.Println(pid)
		_, _ = io.Copy(io.Discard, os.Stdin)
		return
	}
	parent := exec.CommandContext(t.Context(), os.Args[0], "-test.run", t.Name())
	parent.Env = append(os.Environ(), parentVariable+"=1")
	_, inErr := parent.StdinPipe()
	out, outErr := parent.StdoutPipe()
	if err := errors.Join(inErr, outErr, parent.Start()); err != nil {
		t.Fatal(err)
	}
	var pid int
	if _, err := fmt.Fscan(bufio.NewReader(out), &pid); err != nil || !alive(pid) {
		t.Fatalf("the parent has no child: %v", err)
	}
	_ = parent.Process.Kill()
	_ = parent.Wait()
	eventually(t, "the child has exited", func() bool {
		// In a container, nobody may be there to reap an orphan.
		stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
		return !alive(pid) || strings.Contains(string(stat), ") Z ")
	})
}

func TestEndlessCodeOnManyClustersLeavesRoomForOthers(t *testing.T) {
	l := testLimits()
	l.Heavy.Time = time.Hour
	r := newRenderer(l)
	ctx, cancel := context.WithCancel(t.Context())
	const clusters = 50
	var delayed atomic.Int32
	bad, results := r, make(chan error)
	bad.Delayed = func() { delayed.Add(1) }
	for range clusters {
		go func() {
			_, err := do(ctx, bad, "spin")
			results <- err
		}()
	}
	eventually(t, "all know of their delay", func() bool { return delayed.Load() == clusters })
	mustDo(t, r, "pid")
	mustDo(t, r, "toil")
	cancel()
	for range clusters {
		if err := <-results; !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
	}
}

func TestAJobThatWaitsForAnAnswerGivesWay(t *testing.T) {
	r := newRenderer(testLimits())
	asked, answer, result := make(chan struct{}), make(chan []byte), make(chan string)
	job := Job{Answer: func(context.Context, string) ([]byte, error) {
		close(asked) // It would panic at a second call.
		return <-answer, nil
	}}
	go func() {
		out, err := act.Run(t.Context(), r, job, deed{Name: "ask"})
		result <- fmt.Sprint(out, " ", err)
	}()
	<-asked
	mustDo(t, r, "pid")
	answer <- []byte("x")
	if got := <-result; got != "xx <nil>" {
		t.Errorf("got %s", got)
	}
}

func TestSlowOrVastAnswersMayBeTriedAgain(t *testing.T) {
	for want, c := range map[string]struct {
		wait   time.Duration
		answer func(context.Context, string) ([]byte, error)
	}{
		"looked up more than the limit of 1 MiB": {time.Minute, func(context.Context, string) ([]byte, error) { return make([]byte, 2<<20), nil }},
		"within the limit of 200ms": {200 * time.Millisecond, func(ctx context.Context, _ string) ([]byte, error) {
			<-ctx.Done()
			return nil, ctx.Err()
		}},
	} {
		l := testLimits()
		l.Wait = c.wait
		_, err := act.Run(t.Context(), newRenderer(l), Job{Answer: c.answer}, deed{Name: "ask"})
		if failure, is := errors.AsType[*Error](err); !is || failure.Lasting || !strings.Contains(failure.Limit, want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
