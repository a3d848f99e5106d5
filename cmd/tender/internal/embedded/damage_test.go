package embedded_test

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tenderfleet/tender/cmd/tender/internal/embedded"
	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/connect"
	"github.com/tenderfleet/tender/internal/store"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

const streams = "store/jetstream/$G/streams/"

// usedHome has a stopped store whose desired state spans three blocks, and whose queue is purged.
func usedHome(t *testing.T) connect.Home {
	t.Helper()
	s := open(t, newHome(t))
	for i := range api.ChangeNumber(16) {
		check(t, s.bus.Publish(t.Context(), bus.Compose(t.Context(), s.bus, wire.ChangeSubject(i+1), wire.TypeChange, wire.Change{Source: strings.Repeat("x", 600<<10)})))
		check(t, s.bus.Publish(t.Context(), bus.Compose(t.Context(), s.bus, wire.MarkSubject, wire.TypeMark, wire.Mark{Change: i + 1})))
	}
	check(t, s.bus.Publish(t.Context(), bus.Compose(t.Context(), s.bus, "tender.notice.test", "test", "text")))
	check(t, s.submit(t.Context(), "", "x"))
	check(t, s.bus.Purge(t.Context(), bus.Events, "", 2))
	s.Close()
	return s.Home()
}

func copyOf(t *testing.T, home connect.Home) embedded.Config {
	t.Helper()
	config := newHome(t)
	check(t, os.CopyFS(string(config.Home), os.DirFS(string(home))))
	return config
}

func rewrite(edit func([]byte) []byte) func(string) error {
	return func(path string) error {
		content, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		return os.WriteFile(path, edit(content), 0o600)
	}
}

var (
	flip  = rewrite(func(content []byte) []byte { content[len(content)/2] ^= 1; return content })
	halve = rewrite(func(content []byte) []byte { return content[:len(content)/2] })
	empty = rewrite(func([]byte) []byte { return nil })
)

func TestADamagedStoreIsRefusedAtEveryStart(t *testing.T) {
	t.Parallel()
	sound := usedHome(t)
	for i, c := range []struct {
		file string
		harm func(string) error
		want string
	}{
		{"msgs/1.blk", flip, "msgs/1.blk is unreadable from byte"},
		{"msgs/2.blk", halve, "msgs/2.blk is unreadable from byte"},
		{"msgs/3.blk", flip, "msgs/3.blk is unreadable from byte"},
		{"msgs/3.blk", empty, "and 32 were written"},
		{"msgs/3.blk", os.Remove, "and 32 were written"},
		{"msgs/2.key", flip, "msgs/2.blk has a damaged key"},
		{"msgs/2.key", empty, "msgs/2.blk has a damaged key"},
		{"msgs/2.key", os.Remove, "msgs/2.blk is unreadable from byte 0"},
		{"meta.inf", flip, "NATS cannot open it"},
		{"meta.key", flip, "NATS cannot open it"},
		{"meta.sum", os.Remove, "NATS cannot open it"},
		{"msgs", os.RemoveAll, "it ends at message 0"},
		{"", os.RemoveAll, "its folder is missing"},
	} {
		t.Run(fmt.Sprint(i, c.file), func(t *testing.T) {
			config := copyOf(t, sound)
			check(t, c.harm(config.Home.Path(streams+"TENDER_DESIRED/"+c.file)))
			// A first start that let NATS cut the flaw off would make the second look sound.
			for range 2 {
				_, err := embedded.Start(config)
				wantError(t, err, "the store is damaged: stream TENDER_DESIRED", c.want, "Move "+config.Home.Path("store")+" aside")
			}
			check(t, os.Rename(config.Home.Path("store"), config.Home.Path("damaged")))
			open(t, config)
		})
	}
}

func TestALostBlockAmongOthersShowsInTheChanges(t *testing.T) {
	t.Parallel()
	sound := usedHome(t)
	for _, harm := range []func(string) error{os.Remove, empty} {
		config := copyOf(t, sound)
		check(t, harm(config.Home.Path(streams+"TENDER_DESIRED/msgs/2.blk")))
		if err := store.Verify(t.Context(), open(t, config).bus); !errors.Is(err, store.ErrDamaged) {
			t.Errorf("got %v", err)
		}
	}
}

func TestWhatAPowerCutLeavesIsNoDamage(t *testing.T) {
	t.Parallel()
	sound := usedHome(t)
	for file, harm := range map[string]func(string) error{
		"TENDER_DESIRED/msgs/3.blk":    rewrite(func(content []byte) []byte { return append(content, bytes.Repeat([]byte{0}, 100)...) }),
		"TENDER_DESIRED/msgs/index.db": halve,
		"TENDER_DESIRED/msgs/4.blk":    func(path string) error { return os.WriteFile(path, nil, 0o600) },
		"../../../written.json":        empty,
	} {
		t.Run(filepath.Base(file), func(t *testing.T) {
			config := copyOf(t, sound)
			config.Log = slog.New(slog.NewTextHandler(t.Output(), nil))
			check(t, harm(config.Home.Path(streams+file)))
			s := open(t, config)
			if err := store.Verify(t.Context(), s.bus); err != nil || s.last(bus.Desired) != 32 {
				t.Errorf("%d messages, %v", s.last(bus.Desired), err)
			}
		})
	}
}

func TestTenderGoesOnWithoutItsNoticesIfToldTo(t *testing.T) {
	t.Parallel()
	config := copyOf(t, usedHome(t))
	folder := config.Home.Path(streams + "TENDER_NOTICES")
	check(t, flip(folder+"/msgs/1.blk"))
	_, err := embedded.Start(config)
	wantError(t, err, "To go on without the past notices, delete '"+folder+"'")
	check(t, os.RemoveAll(folder))
	if last := open(t, config).last(bus.Desired); last != 32 {
		t.Errorf("the desired state ends at message %d", last)
	}
}
