package embedded

import (
	"context"
	"fmt"
	"log/slog"
	"regexp"
	"strings"
	"sync/atomic"
)

// logger passes the NATS server's log on, and keeps the faults that the server reports in no other way.
type logger struct {
	log *slog.Logger
	// fault is what ended the start.
	fault atomic.Pointer[error]
	// writeFault is the cause of the first write that failed, at which writeFailed is closed.
	writeFault  atomic.Pointer[string]
	writeFailed chan struct{}
}

func newLogger(log *slog.Logger) *logger {
	if log == nil {
		log = slog.New(slog.DiscardHandler)
	}
	return &logger{log: log, writeFailed: make(chan struct{})}
}

func (l *logger) fatal() error {
	if fault := l.fault.Load(); fault != nil {
		return *fault
	}
	return nil
}

func (l *logger) write(level slog.Level, format string, args []any) {
	if level >= slog.LevelWarn {
		l.noteWriteFault(fmt.Sprintf(format, args...))
	}
	if ctx := context.Background(); l.log.Enabled(ctx, level) {
		l.log.Log(ctx, level, "the NATS server reports", "text", fmt.Sprintf(format, args...))
	}
}

// lastingWriteFault matches what NATS logs when a stream, or all of them, takes no more writes.
var lastingWriteFault = regexp.MustCompile(`^(Filestore \[\w+\] Critical write error|JetStream stream '.*' critical write error|File ?system permission denied)`)

func (l *logger) noteWriteFault(text string) {
	cause := strings.TrimSpace(text[strings.LastIndex(text, ":")+1:])
	if lastingWriteFault.MatchString(text) && l.writeFault.CompareAndSwap(nil, &cause) {
		close(l.writeFailed)
	}
}

func (l *logger) Fatalf(format string, args ...any) {
	fault := fmt.Errorf(format, args...)
	l.fault.CompareAndSwap(nil, &fault)
	l.write(slog.LevelError, format, args)
}

func (l *logger) Errorf(format string, args ...any)  { l.write(slog.LevelError, format, args) }
func (l *logger) Noticef(format string, args ...any) { l.write(slog.LevelDebug, format, args) }
func (*logger) Debugf(string, ...any)                {}
func (*logger) Tracef(string, ...any)                {}

// Warnf passes over the store's rebuilding of its indexes, which follows every kill and needs no action. So it does
// with the warning that passwords are not hashed: they are in no configuration file.
func (l *logger) Warnf(format string, args ...any) {
	if strings.Contains(format, "outdated") || strings.HasPrefix(format, "Plaintext passwords") || strings.Contains(fmt.Sprintf(format, args...), "prior state file") {
		l.write(slog.LevelDebug, format, args)
	} else {
		l.write(slog.LevelWarn, format, args)
	}
}
