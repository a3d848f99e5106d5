package embedded

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
)

// logger passes the NATS server's log on, and keeps the fault that ended its start.
type logger struct {
	log   *slog.Logger
	fault atomic.Pointer[error]
}

func newLogger(log *slog.Logger) *logger {
	if log == nil {
		log = slog.New(slog.DiscardHandler)
	}
	return &logger{log: log}
}

func (l *logger) fatal() error {
	if fault := l.fault.Load(); fault != nil {
		return *fault
	}
	return nil
}

func (l *logger) write(level slog.Level, format string, args []any) {
	if ctx := context.Background(); l.log.Enabled(ctx, level) {
		l.log.Log(ctx, level, "the NATS server reports", "text", fmt.Sprintf(format, args...))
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

// Warnf passes over the store's rebuilding of its indexes, which follows every kill and needs no action.
func (l *logger) Warnf(format string, args ...any) {
	if strings.Contains(format, "outdated") || strings.Contains(fmt.Sprintf(format, args...), "prior state file") {
		l.write(slog.LevelDebug, format, args)
	} else {
		l.write(slog.LevelWarn, format, args)
	}
}
