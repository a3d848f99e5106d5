package renderer

import (
	"bufio"
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"time"
)

// process is a child, as its parent sees it.
type process struct {
	cmd *exec.Cmd
	to  *os.File
	// frames is closed once the child has ended, and then stderr and cmd.ProcessState may be read.
	frames chan frame
	stderr fatalError
	// idleTimer runs while the child is idle.
	idleTimer *time.Timer
}

// executable is the running binary. Linux can start that even after an upgrade has replaced its file.
func executable() (string, error) {
	if runtime.GOOS == "linux" {
		return "/proc/self/exe", nil
	}
	return os.Executable()
}

// environment has none of the parent's variables but its time zone, which templates format dates in.
func environment() []string {
	// The second processor is for the watch and the collector.
	variables := []string{"GOMAXPROCS=2", "GOGC=200"}
	if zone, set := os.LookupEnv("TZ"); set {
		variables = append(variables, "TZ="+zone)
	}
	return variables
}

func startProcess() (*process, error) {
	path, err := executable()
	if err != nil {
		return nil, err
	}
	childReads, to, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer childReads.Close()
	from, childWrites, err := os.Pipe()
	if err != nil {
		to.Close()
		return nil, err
	}
	defer childWrites.Close()
	p := &process{to: to, frames: make(chan frame)}
	p.cmd = &exec.Cmd{
		Path: path, Args: []string{childName, lastProgram}, Env: environment(), Dir: "/",
		Stderr: &p.stderr, ExtraFiles: []*os.File{childReads, childWrites},
	}
	if err := p.cmd.Start(); err != nil {
		to.Close()
		from.Close()
		return nil, err
	}
	go p.listen(from)
	return p, nil
}

func (p *process) listen(from *os.File) {
	defer close(p.frames)
	defer p.to.Close()
	defer from.Close()
	buffered := bufio.NewReader(from)
	for {
		f, err := readFrame(buffered)
		if err != nil {
			_ = p.cmd.Wait() // ProcessState has the cause.
			return
		}
		p.frames <- f
	}
}

// send has no error, since a child that cannot be written to has ended, and frames says so.
func (p *process) send(f frame) { _ = f.write(p.to) }

func (p *process) kill() { _ = p.cmd.Process.Kill() }

// end returns once the child's memory is free.
func (p *process) end() {
	p.kill()
	for range p.frames { //nolint:revive // What it still says is of no use.
	}
}

// ended may be asked only of an idle child, which sends nothing.
func (p *process) ended() bool {
	select {
	case <-p.frames:
		return true
	default:
		return false
	}
}

// fatalError notes why Go's runtime has ended a child. It keeps no text, since a panic may quote a Secret.
type fatalError struct{ stack, memory bool }

func (f *fatalError) Write(text []byte) (int, error) {
	f.stack = f.stack || bytes.Contains(text, []byte("goroutine stack exceeds"))
	f.memory = f.memory || bytes.Contains(text, []byte("out of memory"))
	return len(text), nil
}

// DeathError says that a child has ended without passing a limit.
type DeathError struct {
	Stage Stage
	State *os.ProcessState
}

func (e DeathError) Error() string {
	return fmt.Sprintf("the process that ran the %s has ended (%s)", e.Stage, e.State)
}

// IsLasting is true of a panic, and false of a signal, as when the machine is out of memory.
func (e DeathError) IsLasting() bool { return e.State.Exited() }

// Public is the whole text, which holds no data.
func (e DeathError) Public() string { return e.Error() }
