package e2e

import (
	"fmt"
	"reflect"
	"strings"
	"time"

	"github.com/tenderfleet/tender/test/sandbox"
)

func (f *fleet) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

// eventually polls until check returns nil.
func (f *fleet) eventually(check func() error) {
	f.t.Helper()
	deadline := time.Now().Add(*patience)
	for pause := 20 * time.Millisecond; ; pause = min(2*pause, 400*time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			f.t.Fatalf("after %s: %v", *patience, err)
		}
		time.Sleep(pause)
	}
}

// unless returns an error unless the condition holds.
func unless(condition bool, format string, args ...any) error {
	if condition {
		return nil
	}
	return fmt.Errorf(format, args...)
}

// equal fails the test, and lets it go on, if the values differ.
func equal[T any](f *fleet, what string, got, want T) {
	f.t.Helper()
	if !reflect.DeepEqual(got, want) {
		f.t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

func missing(text string, parts ...string) error {
	for _, part := range parts {
		if !strings.Contains(text, part) {
			return fmt.Errorf("want %q in: %s", part, text)
		}
	}
	return nil
}

// mentions fails the test, and lets it go on, unless the text has every part.
func (f *fleet) mentions(text string, parts ...string) {
	f.t.Helper()
	if err := missing(text, parts...); err != nil {
		f.t.Error(err)
	}
}

// omits fails the test, and lets it go on, if the text has one of the parts.
func (f *fleet) omits(text string, parts ...string) {
	f.t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			f.t.Errorf("want no %q in: %s", part, text)
		}
	}
}

// awaitNotice waits until tender events shows a notice of a type, with some text in its summary.
func (f *fleet) awaitNotice(noticeType, text string) {
	f.t.Helper()
	f.eventually(func() error {
		shown := f.run("events", "--type", noticeType)
		return unless(strings.Contains(shown, text), "no notice %s says %q:\n%s", noticeType, text, shown)
	})
}

// awaitLog waits until a process has logged all the parts.
func (f *fleet) awaitLog(server *sandbox.Server, parts ...string) {
	f.t.Helper()
	f.eventually(func() error { return missing(server.Log(), parts...) })
}
