package backup_test

import (
	"bytes"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/tenderfleet/tender/cmd/tender/internal/backup"
	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/client"
	"github.com/tenderfleet/tender/internal/connect"
	"github.com/tenderfleet/tender/internal/store"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// dying is a file whose second reading fails just before its end.
type dying struct {
	*bytes.Reader
	readings int
}

func (d *dying) Seek(offset int64, whence int) (int64, error) {
	d.readings++
	return d.Reader.Seek(offset, whence)
}

func (d *dying) Read(into []byte) (int, error) {
	if d.readings == 2 && d.Len() <= len(into) {
		return 0, io.ErrClosedPipe
	}
	return d.Reader.Read(into)
}

func TestNothingActsOnARestoreThatWasCutShort(t *testing.T) {
	t.Parallel()
	const fleet = 1200
	source := newStore(t)
	source.run("planner")
	source.apply(append(clusters(fleet, "default"), profile, secret("web", ""))...)
	file := source.take()

	s := newStore(t)
	s.run("planner", "deployer")
	_, err := must(backup.Verify(&dying{Reader: bytes.NewReader(file)}, nil)).Restore(t.Context(), s.Bus)
	wantError(t, "the restore", err, "cut short")
	if len(s.messages(bus.Desired, wire.AllPlans)) == 0 {
		t.Fatal("the restore has ended before it stored a plan")
	}
	half := must(s.LastSequence(t.Context(), bus.Desired))
	s.run("planner", "deployer")
	if _, err := client.Dial(connect.Options{Home: string(s.server.Home())}); !errors.Is(err, store.ErrRestoring) {
		t.Errorf("a command: got %v", err)
	}
	_, err = backup.Take(t.Context(), s.Bus, io.Discard, nil)
	wantError(t, "a backup of it", err, "cut short")
	_, err = s.restore(sample())
	wantError(t, "another backup", err, "part of another backup")
	claimed := slices.ContainsFunc(s.messages(bus.Outcomes, wire.AllClaims), func(m bus.Message) bool { return must(bus.Decode[wire.Claim](m)).Worker != "" })
	if now := must(s.LastSequence(t.Context(), bus.Desired)); claimed || now != half {
		t.Errorf("a cluster is claimed: %t; a planner has written %d messages", claimed, now-half)
	}

	change := must(s.restore(file))
	s.await("a report of each cluster", func() bool {
		return len(slices.Collect(must(s.Subjects(t.Context(), bus.Outcomes, wire.AllReports)))) == fleet
	})
	s.apply(secret("later", ""))
	mark, before := s.mark(), source.mark()
	if mark.Epoch <= before.Epoch || change != before.Change+1 || mark.Change != change+1 {
		t.Errorf("the restore is change %d, and the mark has gone from %+v to %+v", change, before, mark)
	}
	_, err = s.restore(file)
	wantError(t, "once more", err, "restored into it already")
	_, err = source.restore(file)
	wantError(t, "into a store in use", err, "not empty")
}

// meddler edits the fleet each time the backup writes.
type meddler struct {
	bytes.Buffer
	meddle func()
}

func (m *meddler) Write(data []byte) (int, error) {
	m.meddle()
	return m.Buffer.Write(data)
}

func TestABackupIsWholeWhileContentIsCollected(t *testing.T) {
	t.Parallel()
	noise := func() string {
		return "# " + base64.StdEncoding.EncodeToString(must(io.ReadAll(io.LimitReader(rand.Reader, 200<<10))))
	}
	source := newStore(t)
	source.run("planner")
	// History keeps no kubeconfig, so the planner drops each as soon as it is replaced.
	kubeconfigs := func() (secrets []string) {
		for i := range 3 {
			secrets = append(secrets, secret(fmt.Sprintf("c%d-sveltos-kubeconfig", i), noise()))
		}
		return secrets
	}
	source.apply(slices.Concat(clusters(3, "east"), kubeconfigs(), []string{profile, secret("web", ""), secret("replaced", "an old password")})...)
	source.apply(secret("replaced", "a new one"))
	first := must(bus.Decode[wire.Plan](source.messages(bus.Desired, wire.AllPlans)[2])).Access.Kubeconfig

	file, meddled := &meddler{}, false
	file.meddle = func() {
		if file.Len() < 50<<10 || meddled {
			return
		}
		meddled = true
		source.apply(slices.Concat(clusters(3, "west"), kubeconfigs())...)
		source.await("the collection", func() bool { return !must(store.BlobsOf(source.Bus).Stored(t.Context()))[first] })
	}
	taken, err := backup.Take(t.Context(), source.Bus, file, nil)
	if err != nil || !meddled || taken.Lacking != nil || taken.Change != source.mark().Change {
		t.Fatalf("got %+v and %v, want all of change %d; meddled: %t", taken, err, source.mark().Change, meddled)
	}
	if text := unzipped(file.Bytes()); strings.Contains(text, base64.StdEncoding.EncodeToString([]byte("an old password"))) || !strings.Contains(text, `"shard":"east"`) {
		t.Error("the backup has a Secret that was replaced, or no plan from before the move")
	}

	s := newStore(t)
	must(s.restore(file.Bytes()))
	if plans := s.messages(bus.Desired, wire.AllPlans); len(plans) != 3 || len(s.messages(bus.Desired, new(wire.AllPartitions()).Plans("west")[0])) != 3 {
		t.Errorf("there are %d plans, want each cluster's in its new shard alone", len(plans))
	}
	s.take()
}

func TestABackupSaysWhatTheStoreHasLost(t *testing.T) {
	s := newStore(t)
	must(s.restore(sample()))
	lost := must(store.NewPlans(s.Bus).Read(t.Context(), s.messages(bus.Desired, wire.AllPlans)[0])).Jobs[0].Revision
	must(0, store.BlobsOf(s.Bus).Drop(t.Context(), lost, must(s.LastSequence(t.Context(), bus.Blobs))))
	if taken := must(backup.Take(t.Context(), s.Bus, io.Discard, nil)); !slices.Equal(taken.Lacking, []api.Digest{lost}) {
		t.Errorf("lacking: got %v, want %s", taken.Lacking, lost)
	}
}

func TestOnlyASnapshotMakesUpForALostChange(t *testing.T) {
	s, ctx := newStore(t), t.Context()
	store := func(change wire.Change) {
		must(0, s.Publish(ctx, bus.Compose(ctx, s.Bus, wire.ChangeSubject(change.Number), wire.TypeChange, change)))
	}
	store(wire.Change{Number: 2})
	_, err := backup.Take(ctx, s.Bus, io.Discard, nil)
	wantError(t, "no snapshot", err, "lacks change 1")
	store(wire.Change{Number: 3, Snapshot: true})
	if taken, err := backup.Take(ctx, s.Bus, io.Discard, nil); err != nil || taken.Change != 3 {
		t.Errorf("got change %d, %v", taken.Change, err)
	}
}

func TestAnEventHasNoSecondEffectAfterARestore(t *testing.T) {
	source, s := newStore(t), newStore(t)
	event := bus.Compose(t.Context(), source.Bus, wire.EventSubject(contract.TypeApply), contract.TypeApply, json.RawMessage(secret("web", "1")))
	send := func(to *testStore) *contract.Verdict {
		to.run("planner")
		return must(bus.Await[contract.Verdict](t.Context(), to.Bus, event.VerdictSubject(), func() error { return store.InboxOf(to.Bus).Submit(t.Context(), event) }))
	}
	send(source)
	source.apply(secret("web", "2"))
	must(s.restore(source.take()))
	if verdict := send(s); !verdict.Repeated || verdict.Change != 1 {
		t.Errorf("got %+v, want the verdict of change 1 again", verdict)
	}
}
