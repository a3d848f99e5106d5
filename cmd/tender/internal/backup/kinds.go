package backup

import (
	"encoding/json"
	"errors"
	"time"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// kind says what an entry's body is. These names are part of the format.
type kind string

const (
	kindVerdict  kind = "verdict"
	kindNotified kind = "told"
	kindOutbox   kind = "outbox"
	kindReport   kind = "report"
	kindPlan     kind = "plan"
	kindSource   kind = "source"
	kindHistory  kind = "history"
	kindTokens   kind = "tokens"
	kindNeeds    kind = "needs"
	kindAgentKey kind = "agent"
	// These are not messages in JSON. They hold a segment, content in base64, a wire.Record, a wire.Note, a wire.Audit and an end.
	kindSegment kind = "segment"
	kindBlob    kind = "blob"
	kindObject  kind = "object"
	kindNote    kind = "note"
	kindAudit   kind = "audit"
	kindEnd     kind = "end"
)

// segment is one of a cluster's record. A restore keeps their order, and so their meaning.
type segment struct {
	Cluster api.Key   `json:"cluster"`
	Slot    wire.Slot `json:"slot"`
	Expires bool      `json:"expires,omitempty"`
	Body    []byte    `json:"body"`
}

// place is where a message belongs.
type place struct {
	// subject is empty for a message that is of no more use.
	subject string
	// expires says that the message reports a deletion, and so gets a TTL.
	expires bool
}

// messageKind is how the entries of one kind are stored. A later entry replaces an earlier one with the same subject.
type messageKind struct {
	stream bus.Stream
	as     contract.Type
	place  func(body []byte) (place, error)
}

func messageKindOf[T any](stream bus.Stream, as contract.Type, where func(*T) place) messageKind {
	return messageKind{stream, as, func(body []byte) (place, error) {
		decoded, err := wire.Decode[T](body)
		if err != nil {
			return place{}, err
		}
		return where(decoded), nil
	}}
}

var messageKinds = map[kind]messageKind{
	kindVerdict: messageKindOf(bus.Verdicts, wire.TypeVerdict, func(v *contract.Verdict) place {
		if time.Since(v.Time) > contract.VerdictLife {
			return place{}
		}
		return place{subject: wire.VerdictSubjectOf(v.Tenant, v.Source, v.ID)}
	}),
	kindNotified: messageKindOf(bus.Notified, wire.TypeNotified, func(t *wire.Notified) place {
		for cluster := range t.Clusters {
			return place{subject: wire.NotifiedSubject(wire.Partition(cluster))}
		}
		return place{}
	}),
	kindOutbox: messageKindOf(bus.Notified, wire.TypeOutbox, func(*wire.Outbox) place { return place{subject: wire.OutboxSubject} }),
	kindReport: messageKindOf(bus.Outcomes, wire.TypeReport, func(r *wire.Report) place { return place{wire.ReportSubject(r.Cluster), r.Gone} }),
	kindPlan:   messageKindOf(bus.Desired, wire.TypePlan, func(p *wire.Plan) place { return place{wire.PlanSubject(p.Shard, p.Cluster), p.Gone} }),
	kindSource: messageKindOf(bus.Desired, wire.TypeSource, func(s *wire.Source) place { return place{wire.SourceSubject(s.ID), s.Gone} }),
	kindHistory: messageKindOf(bus.Desired, contract.TypeHistory, func(h *wire.History) place {
		if len(h.Versions) == 0 {
			return place{}
		}
		return place{wire.HistorySubject(h.Profile), h.Versions[len(h.Versions)-1].Object == ""}
	}),
	kindAgentKey: messageKindOf(bus.Logins, wire.TypeAgentKey, func(k *wire.AgentKey) place {
		return place{subject: wire.AgentKeySubject(k.Cluster)}
	}),
	kindTokens: messageKindOf(bus.Desired, wire.TypeTokens, func(*wire.Tokens) place { return place{subject: wire.TokensSubject} }),
	kindNeeds:  messageKindOf(bus.Desired, wire.TypeNeeds, func(*wire.Needs) place { return place{subject: wire.NeedsSubject} }),
}

// errUnknown is for an entry or message of a later release. Leaving it out would make the backup or restore incomplete.
var errUnknown = errors.New("this release of Tender does not know; use a later one")

// snapshot is a wire.Change whose records and notes stay as they were written.
type snapshot struct {
	Number   api.ChangeNumber  `json:"number"`
	Time     time.Time         `json:"time"`
	Snapshot bool              `json:"snapshot,omitempty"`
	Put      []json.RawMessage `json:"put,omitempty"`
	Delete   []api.Key         `json:"delete,omitempty"`
	Notes    []json.RawMessage `json:"notes,omitempty"`
	Audit    wire.Audit        `json:"audit,omitzero"`
}
