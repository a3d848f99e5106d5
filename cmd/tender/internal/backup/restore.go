package backup

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/migration"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// A restore holds this much before it stores it.
const (
	bufferedMessages = 1000
	bufferedBytes    = 8 << 20
)

var errOtherRestore = errors.New("another restore has taken the store over")

// restorer is the state of one restore.
type restorer struct {
	bus *bus.Bus
	// begun is the sequence number of the message that began the restore, and last is that of the Desired stream's last.
	begun, last uint64
	epoch       wire.Epoch
	// plans counts each cluster's plans that are yet to be read. Only the last is stored.
	plans map[api.Key]int

	buffered     map[bus.Stream][]bus.Message
	blobs        [][]byte
	count, bytes int

	// change and closing wait for the end, when they make the store whole in one atomic write.
	change  snapshot
	closing map[kind]bus.Message
}

// Restore fills a store that has had no change, on which the services may run. The restore is one change, whose number
// it returns. If it is cut short nothing acts on the store, and the same file can be restored again.
func (f *File) Restore(ctx context.Context, b *bus.Bus) (api.ChangeNumber, error) {
	r := &restorer{
		bus: b, plans: maps.Clone(f.plans), buffered: map[bus.Stream][]bus.Message{}, closing: map[kind]bus.Message{},
		change: snapshot{Number: f.Change + 1, Time: time.Now().UTC(), Snapshot: true},
	}
	err := r.begin(ctx, f.id)
	// A planner that is just starting writes its epoch, and so may overtake the first try.
	for errors.Is(err, bus.ErrOvertaken) {
		err = r.begin(ctx, f.id)
	}
	if err != nil {
		return 0, err
	}
	h, e, err := f.read(func(next entry) error { return r.add(ctx, next) })
	if err == nil && h.ID != f.id {
		err = errors.New("the file has changed meanwhile")
	}
	if err == nil {
		err = r.finish(ctx, f.id, e)
	}
	if errors.Is(err, bus.ErrOvertaken) {
		return 0, errOtherRestore
	}
	if err != nil {
		return 0, fmt.Errorf("the restore was cut short, and nothing is deployed until it is run again with the same backup: %w", err)
	}
	return r.change.Number, nil
}

// begin checks that the store is empty, and fences its planner. One compare-and-set covers both.
func (r *restorer) begin(ctx context.Context, id string) (err error) {
	if r.last, err = r.bus.LastSequence(ctx, bus.Desired); err != nil {
		return err
	}
	change, err := r.bus.Last(ctx, bus.Desired, wire.AllChanges)
	if err != nil {
		return err
	}
	earlier, _, err := bus.LastOf[wire.Restore](ctx, r.bus, bus.Desired, wire.RestoreSubject)
	switch {
	case err != nil:
		return err
	case earlier.Done && earlier.Backup == id:
		return errors.New("the store is not empty: this backup has been restored into it already. Nothing was changed")
	case change.Sequence != 0:
		return errors.New("the store is not empty: restore into a new --home, or into a NATS that Tender has stored no change in. Nothing was changed")
	case earlier.Backup != "" && earlier.Backup != id:
		return errors.New("the store is not empty: it has part of another backup. Finish that restore, or begin with a new store. Nothing was changed")
	}
	// An earlier release may have made the empty streams. The write below then fails, and the next try finds them migrated.
	if err := migration.Run(ctx, r.bus, r.bus.Log); err != nil {
		return err
	}
	mark, _, err := bus.LastOf[wire.Mark](ctx, r.bus, bus.Desired, wire.MarkSubject)
	if err != nil {
		return err
	}
	r.last, err = r.bus.Append(ctx, r.last, bus.Compose(ctx, r.bus, wire.RestoreSubject, wire.TypeRestore, wire.Restore{Backup: id}))
	r.begun, r.epoch = r.last, mark.Epoch
	return err
}

func (r *restorer) add(ctx context.Context, next entry) (err error) {
	switch next.Kind {
	case kindObject:
		r.change.Put = append(r.change.Put, next.Body)
		return nil
	case kindNote:
		r.change.Notes = append(r.change.Notes, next.Body)
		return nil
	case kindAudit:
		return json.Unmarshal(next.Body, &r.change.Audit)
	case kindBlob:
		var data []byte
		err = json.Unmarshal(next.Body, &data)
		r.blobs = append(r.blobs, data)
	case kindSegment:
		err = r.addSegment(ctx, next.Body)
	case kindPlan:
		err = r.addPlan(ctx, next.Body)
	default:
		err = r.addMessage(ctx, next)
	}
	r.count++
	r.bytes += len(next.Body)
	if err != nil || r.count < bufferedMessages && r.bytes < bufferedBytes {
		return err
	}
	return r.flush(ctx)
}

func (r *restorer) addSegment(ctx context.Context, body []byte) error {
	s, err := wire.Decode[segment](body)
	if err == nil {
		m := bus.ComposeSegment(ctx, r.bus, s.Cluster, wire.StoredSegment{Slot: s.Slot, Body: s.Body, Expires: s.Expires})
		r.buffered[bus.Outcomes] = append(r.buffered[bus.Outcomes], m)
	}
	return err
}

// addPlan marks a plan as restored, so that its worker compares the cluster with it before writing anything.
func (r *restorer) addPlan(ctx context.Context, body []byte) error {
	var plan struct {
		Cluster api.Key `json:"cluster"`
	}
	var fields map[string]json.RawMessage
	if err := errors.Join(json.Unmarshal(body, &plan), json.Unmarshal(body, &fields)); err != nil {
		return err
	}
	r.plans[plan.Cluster]--
	if r.plans[plan.Cluster] > 0 || fields == nil {
		return nil
	}
	// A worker reads the record only of a cluster that has been claimed before.
	released := bus.Compose(ctx, r.bus, wire.ClaimSubject(plan.Cluster), wire.TypeClaim, wire.Claim{Cluster: plan.Cluster})
	r.buffered[bus.Outcomes] = append(r.buffered[bus.Outcomes], released)
	fields["restored"] = wire.Canonical(r.change.Number)
	return r.addMessage(ctx, entry{kindPlan, wire.Canonical(fields)})
}

func (r *restorer) addMessage(ctx context.Context, next entry) error {
	message, known := messageKinds[next.Kind]
	if !known {
		return errors.New("the file has changed meanwhile")
	}
	place, err := message.place(next.Body)
	if err != nil || place.subject == "" {
		return err
	}
	m := bus.Compose(ctx, r.bus, place.subject, message.as, next.Body)
	if place.expires {
		m = m.WithTTL()
	}
	if next.Kind == kindTokens || next.Kind == kindNeeds {
		r.closing[next.Kind] = m
	} else {
		r.buffered[message.stream] = append(r.buffered[message.stream], m)
	}
	return nil
}

func (r *restorer) flush(ctx context.Context) (err error) {
	// If another restore has taken over, only the Desired stream would refuse these writes. So check first.
	current, err := r.bus.Last(ctx, bus.Desired, wire.RestoreSubject)
	if err != nil {
		return err
	}
	if current.Sequence != r.begun {
		return bus.ErrOvertaken
	}
	if err := r.bus.PutBlobs(ctx, r.blobs...); err != nil {
		return err
	}
	for _, stream := range []bus.Stream{bus.Verdicts, bus.Notified, bus.Outcomes, bus.Logins} {
		if err := r.bus.Publish(ctx, r.buffered[stream]...); err != nil {
			return err
		}
	}
	r.last, err = r.bus.Append(ctx, r.last, r.buffered[bus.Desired]...)
	r.blobs, r.count, r.bytes = nil, 0, 0
	clear(r.buffered)
	return err
}

func (r *restorer) finish(ctx context.Context, id string, e end) error {
	if err := r.flush(ctx); err != nil {
		return err
	}
	mark := wire.Mark{Epoch: max(r.epoch, e.Mark.Epoch) + 1, Change: e.Mark.Change}
	if mark.Change == e.Change {
		mark.Change = r.change.Number // It changes no object, so it has no plans of its own.
	}
	r.change.Audit.Entries = append(r.change.Audit.Entries, contract.AuditEntry{
		Change: r.change.Number, Time: r.change.Time, By: "tender", Action: contract.ActionRestore, Detail: fmt.Sprintf("a backup of change %d", e.Change),
	})
	last := []bus.Message{bus.Compose(ctx, r.bus, wire.ChangeSubject(r.change.Number), wire.TypeChange, r.change)}
	for _, m := range r.closing {
		last = append(last, m)
	}
	_, err := r.bus.Append(ctx, r.last, append(last,
		bus.Compose(ctx, r.bus, wire.MarkSubject, wire.TypeMark, mark),
		bus.Compose(ctx, r.bus, wire.RestoreSubject, wire.TypeRestore, wire.Restore{Backup: id, Done: true}),
	)...)
	return err
}
