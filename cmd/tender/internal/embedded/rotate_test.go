package embedded_test

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tenderfleet/tender/cmd/tender/internal/embedded"
	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/connect"
	"github.com/tenderfleet/tender/internal/wire"
)

// fillForRotation leaves several blocks, messages that were replaced, purges, empty streams and a user's consumer.
func fillForRotation(t *testing.T, config embedded.Config) map[string]string {
	s := open(t, config)
	defer s.Close()
	for i := range 30 {
		check(t, s.bus.Publish(t.Context(), bus.Compose(t.Context(), s.bus, fmt.Sprint("tender.told.", i%7), "test", strings.Repeat(fmt.Sprint(i), 100<<10))))
		check(t, s.submit(t.Context(), "", fmt.Sprint(i)))
	}
	check(t, s.bus.Purge(t.Context(), bus.Events, "", 20))
	check(t, s.bus.Publish(t.Context(), bus.Compose(t.Context(), s.bus, "tender.verdict.gone", "test", "x")))
	check(t, s.bus.Purge(t.Context(), bus.Verdicts, "", 2))
	_, err := s.bus.JetStream().CreateConsumer(t.Context(), string(bus.Notices), jetstream.ConsumerConfig{Durable: "mine"})
	check(t, err)
	if blocks, _ := filepath.Glob(config.Home.Path("store/jetstream/$G/streams/TENDER_TOLD/msgs/*.blk")); len(blocks) < 2 {
		t.Fatalf("the store has only the blocks %v", blocks)
	}
	return s.messages()
}

// messages has the sum and the time of each.
func (s testStore) messages() map[string]string {
	s.t.Helper()
	found := map[string]string{"the last verdict": fmt.Sprint(s.last(bus.Verdicts))}
	for _, stream := range []bus.Stream{bus.Events, bus.Notified} {
		_, err := s.bus.Load(s.t.Context(), bus.Reader{Stream: stream, Handle: func(m bus.Message) error {
			found[fmt.Sprint(m.Subject, " ", m.Sequence)] = fmt.Sprint(wire.Sum(m.Data), m.Time.UnixNano())
			return nil
		}})
		check(s.t, err)
	}
	_, err := s.bus.JetStream().Consumer(s.t.Context(), string(bus.Notices), "mine")
	check(s.t, err)
	return found
}

func TestAKillAtAnyStepOfARotationLosesNothing(t *testing.T) {
	t.Parallel()
	const old, next = "the old key of the store", "the new key of the store"
	for name, c := range map[string]struct{ old, next string }{"in the home": {}, "given": {old, next}, "out of the home": {"", next}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			config := newHome(t)
			config.StoreKey = c.old
			want := fillForRotation(t, config)
			oldKey, err := config.Home.StoreKey()
			check(t, err)
			oldKey += c.old

			// A copy of the home is what a kill at that moment leaves.
			type kill struct {
				step      string
				home      connect.Home
				committed bool
			}
			var kills []kill
			committed := false
			check(t, embedded.RotateStoreKey(t.Context(), config.WithAfterStep(func(step string) {
				committed = committed || step == "commit"
				kills = append(kills, kill{step, connect.Home(t.TempDir()), committed})
				check(t, os.CopyFS(string(kills[len(kills)-1].home), os.DirFS(string(config.Home))))
			}), c.next))
			if len(kills) != 10 {
				t.Fatalf("got the steps %v", kills)
			}
			// These two are inside a step: NATS has emptied a block to write it anew, and the old store is half deleted.
			check(t, os.Truncate(kills[1].home.Path("store/rotation.draft/jetstream/$G/streams/TENDER_EVENTS/msgs/1.blk"), 0))
			check(t, os.RemoveAll(kills[8].home.Path("store/rotation/old/$G/streams/TENDER_TOLD")))

			for i, k := range kills {
				t.Log("killed after:", k.step)
				resumed := embedded.Config{Home: k.home, StoreKey: c.old}
				// Half of the kills are followed by the same command again, and the others by a start.
				if again := i%2 == 0; again {
					if err := embedded.RotateStoreKey(t.Context(), resumed, c.next); !errors.Is(err, embedded.ErrRotated) {
						check(t, err)
					}
					k.committed = true
				}
				if k.committed {
					_, err := embedded.Start(embedded.Config{Home: k.home, StoreKey: oldKey})
					wantError(t, err, "another key")
					resumed.StoreKey = c.next
				}
				s := open(t, resumed)
				if got := s.messages(); !maps.Equal(got, want) {
					t.Errorf("the store has %v, want %v", got, want)
				}
				s.Close()
				left, _ := filepath.Glob(k.home.Path("store/rotation*"))
				drafts, _ := filepath.Glob(k.home.Path("store-key.*"))
				if kept, _ := k.home.StoreKey(); len(left)+len(drafts) > 0 || k.committed && kept == oldKey {
					t.Errorf("left behind: %v %v, or the old key", left, drafts)
				}
			}
		})
	}
}

func TestARotationToTheKeyInTheHomeKeepsThatKey(t *testing.T) {
	t.Parallel()
	const next = "the new key of the store"
	config := newHome(t)
	config.StoreKey = "the old key of the store"
	want := fillForRotation(t, config)
	check(t, config.Home.SetStoreKey(next))
	check(t, embedded.RotateStoreKey(t.Context(), config, next))
	if got := open(t, embedded.Config{Home: config.Home}).messages(); !maps.Equal(got, want) {
		t.Errorf("the store has %v, want %v", got, want)
	}
}

func TestARefusedRotationChangesNothing(t *testing.T) {
	t.Parallel()
	const next = "the new key of the store"
	config := newHome(t)
	want := fillForRotation(t, config)
	rotate := func(config embedded.Config, next string) error {
		return embedded.RotateStoreKey(t.Context(), config, next)
	}
	wrong := embedded.Config{Home: config.Home, StoreKey: "not the key of the store"}
	wantError(t, rotate(wrong, next), "another key")
	wantError(t, rotate(wrong, ""), "give the new one too")
	wantError(t, rotate(config, "short"), "at least 16")
	wantError(t, rotate(newHome(t), ""), "has no store")
	wantError(t, rotate(config.WithFreeSpace(func() uint64 { return 32 << 20 }), ""), "keeps its old key", "its copy needs")
	wantError(t, rotate(config.WithAfterStep(func(step string) {
		if step == "encrypt the copy" {
			check(t, os.RemoveAll(config.Home.Path("store/rotation.draft/jetstream/$G/streams/TENDER_TOLD")))
		}
	}), ""), "keeps its old key", "the copy has lost", "TENDER_TOLD")
	s := open(t, config)
	wantError(t, rotate(config, ""), "is running")
	wantError(t, embedded.RotateRootToken(config.Home), "is running")
	if got := s.messages(); !maps.Equal(got, want) {
		t.Errorf("the store has %v, want %v", got, want)
	}
}

func TestOnlyTheNewRootTokenGetsIn(t *testing.T) {
	t.Parallel()
	config := newHome(t)
	open(t, config).Close()
	old, err := connect.RootToken(connect.Options{Home: string(config.Home)})
	check(t, err)
	login := func(token string) error {
		s := open(t, config)
		defer s.Close()
		conn, err := connect.Dial(connect.Options{Home: string(config.Home), Token: token})
		conn.Close()
		return err
	}
	// A kill before the one rename leaves this.
	check(t, os.WriteFile(config.Home.Path("token.new"), []byte("HALF"), 0o600))
	check(t, login(old))
	check(t, embedded.RotateRootToken(config.Home))
	check(t, login(""))
	if err := login(old); !errors.Is(err, nats.ErrAuthorization) {
		t.Errorf("with the old token: %v", err)
	}
}
