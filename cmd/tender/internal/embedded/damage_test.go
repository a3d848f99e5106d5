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
	"time"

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
		{"msgs/1.blk", flip, "messages are unreadable", "a part of msgs/1.blk is unreadable"},
		{"msgs/2.blk", halve, "unreadable", "a part of msgs/2.blk is unreadable"},
		{"msgs/2.blk", empty, "unreadable", lacksChange},
		{"msgs/2.blk", os.Remove, lacksChange, lacksChange},
		{"msgs/3.blk", flip, shortened, shortened},
		{"msgs/3.blk", halve, "its last message, number 32, is unreadable", shortened},
		{"msgs/3.blk", empty, "unreadable", shortened},
		{"msgs/3.blk", os.Remove, "unreadable", shortened},
		{"msgs/2.key", flip, "unreadable", lacksChange},
		{"msgs/2.key", empty, "unreadable", lacksChange},
		{"msgs/2.key", os.Remove, "unreadable", "a part of msgs/2.blk is unreadable"},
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
	block := streams + "TENDER_DESIRED/msgs/1.blk"
	var withFirstPlan int64
	for version := range wire.PlanVersion(2) {
		if info, err := os.Stat(s.Home().Path(block)); err == nil {
			withFirstPlan = info.Size()
		}
		plan := wire.Plan{Cluster: cluster, Incarnation: "a", Version: version + 1, Paused: padding[:version*100<<10]}
		check(t, s.bus.Publish(ctx, bus.Compose(ctx, s.bus, wire.PlanSubject("", cluster), wire.TypePlan, plan)))
	}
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
	// The file ends between two messages, so NATS finds nothing to cut off.
	check(t, os.Truncate(config.Home.Path(block), withFirstPlan))
	for range 2 {
		wantError(t, startAndVerify(t, config), "the store is damaged: stream TENDER_DESIRED: it lacks plan 2 of cluster prod/eu")
	}
}

// homeWithSources has a stopped store with no change and no plan, so that only the checks of the streams can find a loss.
// Its desired state and its outcomes each span several blocks.
func homeWithSources(t *testing.T) connect.Home {
	t.Helper()
	s, ctx, padding := open(t, newHome(t)), t.Context(), strings.Repeat("x", 600<<10)
	for i := range 16 {
		check(t, s.bus.Publish(ctx, bus.Compose(ctx, s.bus, wire.SourceSubject(api.Digest(fmt.Sprint(i))), wire.TypeSource, padding)))
		check(t, s.bus.Publish(ctx, bus.Compose(ctx, s.bus, fmt.Sprint("tender.record.", i), wire.TypeSegment, padding)))
	}
	s.Close()
	return s.Home()
}

// An earlier fetch of a source, or an earlier outcome, would show in place of a lost one.
func TestALossOfNeitherChangeNorPlanIsFound(t *testing.T) {
	t.Parallel()
	sound := homeWithSources(t)
	for _, stream := range []string{"TENDER_DESIRED", "TENDER_OUTCOMES"} {
		for name, c := range map[string]struct {
			removed []string
			block   string
			harm    func(string) error
		}{
			"the middle, after a stop":  {nil, "2.blk", flip},
			"the middle, after a crash": {[]string{"store/stopped", streams + stream + "/msgs/index.db"}, "2.blk", flip},
			// NATS writes its index every few minutes, so that of an idle stream is current.
			"the end, after a crash while idle": {[]string{"store/stopped"}, "3.blk", halve},
		} {
			t.Run(stream+" "+name, func(t *testing.T) {
				config := copyOf(t, sound)
				for _, file := range c.removed {
					check(t, os.Remove(config.Home.Path(file)))
				}
				check(t, c.harm(config.Home.Path(streams+stream+"/msgs/"+c.block)))
				for range 2 {
					wantError(t, startAndVerify(t, config), "the store is damaged: stream "+stream, "unreadable")
				}
			})
		}
	}
}

// NATS deletes the blocks of messages that have expired while it was down, and that is no cut.
func TestMessagesThatExpireWhileTenderIsDownAreNoDamage(t *testing.T) {
	t.Parallel()
	s, ctx, padding := open(t, newHome(t)), t.Context(), strings.Repeat("x", 600<<10)
	for i := range 16 {
		m := bus.Compose(ctx, s.bus, wire.SourceSubject(api.Digest(fmt.Sprint(i))), wire.TypeSource, padding)
		m.Header.Set("Nats-TTL", "2s")
		check(t, s.bus.Publish(ctx, m))
	}
	check(t, s.bus.Publish(ctx, bus.Compose(ctx, s.bus, wire.MarkSubject, wire.TypeMark, wire.Mark{})))
	s.Close()
	crashed := copyOf(t, s.Home())
	crash(t, crashed.Home)
	time.Sleep(2 * time.Second)
	check(t, startAndVerify(t, crashed))
	check(t, startAndVerify(t, copyOf(t, s.Home())))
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
