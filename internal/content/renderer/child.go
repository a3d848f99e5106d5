package renderer

import (
	"bufio"
	"errors"
	"io"
	"log"
	"os"
	"os/signal"
	"runtime/debug"
	"runtime/metrics"
	"strconv"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tenderfleet/tender/internal/clock"
)

// Call is how a running program reaches the parent.
type Call struct {
	child  *child
	digest string
}

// Ask has the job's Answer reply.
func (c *Call) Ask(question string) []byte {
	return c.child.ask(frame{kindQuestion, []byte(question)})
}

// cacheBytes bounds the content that a child keeps between jobs.
const cacheBytes = 24 << 20

// Content returns the job's content as decode makes it, which also says how many bytes that takes. The child keeps it by
// its digest, so a program must not change it.
func Content[T any](c *Call, decode func([]byte) (value T, size int, err error)) (T, error) {
	if value, kept := c.child.cache[c.digest].(T); kept {
		return value, nil
	}
	value, size, err := decode(c.child.ask(frame{kind: kindWantsContent}))
	if err != nil {
		return value, err
	}
	if c.child.cachedBytes+size > cacheBytes {
		clear(c.child.cache)
		c.child.cachedBytes = 0
	}
	c.child.cache[c.digest] = value
	c.child.cachedBytes += size
	return value, nil
}

// child is this process, when it serves a parent. It runs one job at a time.
type child struct {
	in      chan frame
	out     io.Writer
	writing sync.Mutex

	cache       map[string]any
	cachedBytes int
}

func serveParent() {
	// A terminal signals the whole group, and the parent may want running work to finish.
	signal.Ignore(os.Interrupt, syscall.SIGTERM)
	log.SetOutput(io.Discard)
	closeInherited()
	// When Linux runs out of memory, it is to kill a child and not the parent.
	_ = os.WriteFile("/proc/self/oom_score_adj", []byte("1000"), 0)

	c := &child{in: make(chan frame), out: os.NewFile(toParent, "parent"), cache: map[string]any{}}
	go c.listen(os.NewFile(fromParent, "parent"))
	for job := range c.in {
		c.send(c.serve(job.body))
	}
}

// closeInherited closes the descriptors that whoever started the parent has left open. Go's own are close-on-exec.
func closeInherited() {
	open, _ := os.ReadDir("/dev/fd")
	for _, entry := range open {
		fd, _ := strconv.Atoi(entry.Name())
		flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0)
		if fd > toParent && err == nil && flags&unix.FD_CLOEXEC == 0 {
			_ = unix.Close(fd)
		}
	}
}

// listen ends the process when the pipe closes, also in the middle of a job. The kernel closes it however the parent dies.
func (c *child) listen(pipe io.Reader) {
	buffered := bufio.NewReader(pipe)
	for {
		f, err := readFrame(buffered)
		if err != nil {
			exit()
		}
		c.in <- f
	}
}

// exit skips the hooks of os.Exit, which belong to a main function that has not run.
func exit() { syscall.Exit(0) }

func (c *child) send(f frame) {
	c.writing.Lock()
	defer c.writing.Unlock()
	if f.write(c.out) != nil {
		exit()
	}
}

func (c *child) ask(question frame) []byte {
	c.send(question)
	return (<-c.in).body
}

// serve recovers no panic: the parent reports the child's death, and starts a clean one.
func (c *child) serve(job []byte) frame {
	var r request
	if err := decoding.Unmarshal(job, &r); err != nil {
		return failure(err)
	}
	debug.SetMaxStack(r.Limits.Stack)
	stop := c.watch(r.Limits)
	defer stop()
	result, err := programs[r.Program].serve(&Call{c, r.Digest}, r.Input)
	last := frame{kindResult, result}
	if err != nil {
		last = failure(err)
	}
	if len(last.body) > r.Limits.Output {
		return frame{kind: kindOverOutput}
	}
	return last
}

// longestText keeps a message that quotes a vast value out of the parent.
const longestText = 64 << 10

func failure(err error) frame {
	described := &Error{Text: err.Error()}
	errors.As(err, &described)
	described.Text = described.Text[:min(len(described.Text), longestText)]
	body, _ := encoding.Marshal(described) // It has only text and numbers.
	return frame{kindFailure, body}
}

// watchInterval is short enough that a job can fill only some tens of MiB between two checks.
const watchInterval = 10 * time.Millisecond

// watch holds the running job to its limits, until stop is called. The child does this itself because macOS enforces no
// limit on memory, and Linux's limits count the address space that Go reserves.
func (c *child) watch(limits Limits) (stop func()) {
	collectBefore(limits.Light.Memory)
	began, done := clock.ProcessorTime(), make(chan struct{})
	var watching sync.WaitGroup
	watching.Go(func() {
		ticker := time.NewTicker(watchInterval)
		defer ticker.Stop()
		for light, ended := true, false; !ended; {
			select {
			case <-done:
				// A job that fills its memory in one call can keep the watch from running until it has ended.
				ended = true
			case <-ticker.C:
			}
			memory := heldMemory()
			spent := clock.ProcessorTime() - began
			switch {
			case memory > limits.Heavy.Memory:
				c.send(frame{kind: kindOverMemory})
				exit()
			case spent > limits.Heavy.Time:
				c.send(frame{kind: kindOverTime})
				exit()
			case light && !ended && (memory > limits.Light.Memory || spent > limits.Light.Time):
				light = false
				c.send(frame{kind: kindOutgrown})
				collectBefore(limits.Heavy.Memory)
			}
		}
	})
	return func() {
		close(done)
		watching.Wait()
	}
}

// collectBefore has garbage collected early enough that it does not count against a limit.
func collectBefore(limit int) { debug.SetMemoryLimit(int64(limit) * 3 / 4) }

func heldMemory() int {
	samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	metrics.Read(samples)
	return int(samples[0].Value.Uint64() - samples[1].Value.Uint64())
}
