package sandbox

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"
)

const (
	startTimeout = 3 * time.Minute
	stopTimeout  = time.Minute
)

// Process is a child that cannot outlive this process, however this process ends.
type Process struct {
	cmd    *exec.Cmd
	log    string
	exited chan struct{}
	err    error
}

// StartProcess starts cmd, and appends its standard error, and its output unless cmd redirects that, to the file log.
func StartProcess(cmd *exec.Cmd, log string) (*Process, error) {
	file, err := os.OpenFile(log, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	cmd.Stderr = file
	if cmd.Stdout == nil {
		cmd.Stdout = file
	}
	group, release, err := startGuard()
	if err != nil {
		return nil, fmt.Errorf("guard %s: %w", cmd.Path, err)
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: group}
	if err := cmd.Start(); err != nil {
		release()
		return nil, err
	}
	p := &Process{cmd: cmd, log: log, exited: make(chan struct{})}
	go func() {
		p.err = cmd.Wait()
		release()
		close(p.exited)
	}()
	return p, nil
}

// startGuard starts a shell in a new process group, which it kills once its input closes. The kernel closes that
// input when we die, even by SIGKILL. Unlike a parent-death signal this works on macOS, and reaches grandchildren.
func startGuard() (group int, release func(), err error) {
	guard := exec.Command("/bin/sh", "-c", "read -r line; kill -s KILL 0")
	guard.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	var lifeline io.WriteCloser
	if lifeline, err = guard.StdinPipe(); err != nil {
		return 0, nil, err
	}
	if err := guard.Start(); err != nil {
		return 0, nil, err
	}
	return guard.Process.Pid, sync.OnceFunc(func() {
		lifeline.Close()
		_ = guard.Wait() // It always ends by its own signal.
	}), nil
}

// PID is the process's id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Exited reports whether the process has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// Kill sends SIGKILL and waits for the end. It may be repeated.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // It fails only if the process has ended.
	<-p.exited
}

// Stop sends SIGTERM, and returns an error unless the process then exits with status 0.
func (p *Process) Stop() error {
	_ = p.cmd.Process.Signal(syscall.SIGTERM) // It fails only if the process has ended.
	select {
	case <-p.exited:
		return p.err
	case <-time.After(stopTimeout):
		p.Kill()
		return fmt.Errorf("still running %s after SIGTERM", stopTimeout)
	}
}

// Log returns what has been written to the process's log file.
func (p *Process) Log() string {
	content, err := os.ReadFile(p.log)
	if err != nil {
		return err.Error()
	}
	return string(content)
}

// await polls until ready returns nil. If the process ends or time runs out, it kills the process and quotes its log.
func (p *Process) await(ctx context.Context, ready func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for {
		err := ready(ctx)
		if err == nil {
			return nil
		}
		select {
		case <-time.After(50 * time.Millisecond):
			continue
		case <-ctx.Done():
			err = fmt.Errorf("%w: %w", ctx.Err(), err)
		case <-p.exited:
			err = fmt.Errorf("it ended (%s)", p.cmd.ProcessState)
		}
		p.Kill()
		lines := strings.SplitAfter(p.Log(), "\n")
		return fmt.Errorf("start %s: %w\n%s", filepath.Base(p.cmd.Path), err, strings.Join(lines[max(0, len(lines)-20):], ""))
	}
}
