package embedded_test

import (
	"bytes"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tenderfleet/tender/cmd/tender/internal/embedded"
	"github.com/tenderfleet/tender/cmd/tender/internal/embedded/embeddedtest"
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

// crash makes a stopped store look as a kill leaves it: NATS has no current index, and the stop is not on record.
func crash(t *testing.T, home connect.Home) {
	t.Helper()
	check(t, os.Remove(home.Path("store/stopped")))
	check(t, os.Remove(home.Path(streams+"TENDER_DESIRED/msgs/index.db")))
}

// startAndVerify does what `tender up` does before it starts a service.
func startAndVerify(t *testing.T, config embedded.Config) error {
	server, err := embedded.Start(config)
	if err != nil {
		return err
	}
	defer server.Close()
	b, err := store.Open(t.Context(), embeddedtest.Connect(t, server), "test")
	check(t, err)
	return store.Verify(t.Context(), b)
}

func TestADamagedStoreIsRefusedAtEveryStart(t *testing.T) {
	t.Parallel()
	sound := usedHome(t)
	const lacksChange, shortened = "it lacks change", "and 32 were written"
	for i, c := range []struct {
		file                  string
		harm                  func(string) error
		afterStop, afterCrash string
	}{
		{"msgs/1.blk", flip, "messages are unreadable", lacksChange},
		{"msgs/2.blk", halve, "unreadable", lacksChange},
		{"msgs/2.blk", empty, "unreadable", lacksChange},
		{"msgs/2.blk", os.Remove, lacksChange, lacksChange},
		{"msgs/3.blk", flip, shortened, shortened},
		{"msgs/3.blk", halve, "its last message, number 32, is unreadable", shortened},
		{"msgs/3.blk", empty, "unreadable", shortened},
		{"msgs/3.blk", os.Remove, "unreadable", shortened},
		{"msgs/2.key", flip, "unreadable", lacksChange},
		{"msgs/2.key", empty, "unreadable", lacksChange},
		{"msgs/2.key", os.Remove, "unreadable", lacksChange},
		{"meta.inf", flip, "NATS cannot open it", "NATS cannot open it"},
		{"meta.key", flip, "NATS cannot open it", "NATS cannot open it"},
		{"meta.sum", os.Remove, "NATS cannot open it", "NATS cannot open it"},
		{"msgs", os.RemoveAll, "it ends at message 0", "it ends at message 0"},
		{"", os.RemoveAll, "its folder is missing", "its folder is missing"},
	} {
		for after, want := range map[string]string{"stop": c.afterStop, "crash": c.afterCrash} {
			t.Run(fmt.Sprint(i, c.file, " after a ", after), func(t *testing.T) {
				config := copyOf(t, sound)
				if after == "crash" {
					crash(t, config.Home)
				}
				check(t, c.harm(config.Home.Path(streams+"TENDER_DESIRED/"+c.file)))
				// At the first start NATS cuts the damage off, which must not make the second look sound.
				for range 2 {
					wantError(t, startAndVerify(t, config), "the store is damaged", want, "restore a backup")
				}
				check(t, os.Rename(config.Home.Path("store"), config.Home.Path("damaged")))
				open(t, config)
			})
		}
	}
}

// No change is lost here, and the stream ends where it should. Only a plan in its middle is cut off.
func TestAnEarlierPlanThatShowsAgainIsFound(t *testing.T) {
	t.Parallel()
	s, ctx, cluster := open(t, newHome(t)), t.Context(), api.Key{Kind: api.KindCluster, Namespace: "prod", Name: "eu"}
	padding := strings.Repeat("x", 100<<10)
	for version := range wire.PlanVersion(2) {
		plan := wire.Plan{Cluster: cluster, Incarnation: "a", Version: version + 1, Paused: padding[:version*100<<10]}
		check(t, s.bus.Publish(ctx, bus.Compose(ctx, s.bus, wire.PlanSubject("", cluster), wire.TypePlan, plan)))
	}
	block := streams + "TENDER_DESIRED/msgs/1.blk"
	withPlans, err := os.Stat(s.Home().Path(block))
	check(t, err)
	for i := range 100 {
		check(t, s.bus.Publish(ctx, bus.Compose(ctx, s.bus, wire.SourceSubject(api.Digest(fmt.Sprint(i))), wire.TypeSource, padding)))
	}
	check(t, s.bus.Publish(ctx, bus.Compose(ctx, s.bus, wire.ReportSubject(cluster), wire.TypeReport, wire.Report{Cluster: cluster, Incarnation: "a", Plan: 2})))
	s.Close()

	config := copyOf(t, s.Home())
	crash(t, config.Home)
	check(t, startAndVerify(t, config))

	config = copyOf(t, s.Home())
	crash(t, config.Home)
	check(t, os.Truncate(config.Home.Path(block), withPlans.Size()-1))
	for range 2 {
		wantError(t, startAndVerify(t, config), "the store is damaged: stream TENDER_DESIRED: it lacks plan 2 of cluster prod/eu")
	}
}

func TestAnotherKeyChangesNothing(t *testing.T) {
	t.Parallel()
	config := copyOf(t, usedHome(t))
	files := func() map[string]api.Digest {
		sums := map[string]api.Digest{}
		check(t, filepath.WalkDir(config.Home.Path("store"), func(path string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			content, err := os.ReadFile(path)
			sums[path] = wire.Sum(content)
			return err
		}))
		return sums
	}
	before := files()
	config.StoreKey = "not the key of this store"
	wantError(t, startAndVerify(t, config), "is encrypted with another key")
	if !maps.Equal(files(), before) {
		t.Error("the store's files have changed")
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
			check(t, os.Remove(config.Home.Path("store/stopped")))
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
