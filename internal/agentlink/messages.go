package agentlink

import (
	"encoding/json"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// Protocol is the version of the messages below. It rises only for a change that an older side cannot pass over.
const Protocol = 1

// Message has one of its fields set. Either side passes over a message that it does not know.
type Message struct {
	// An agent begins a session with Hello or Knock. The relay answers with Welcome or Dismissal.
	Hello     *Hello     `json:"hello,omitempty"`
	Knock     *Knock     `json:"knock,omitempty"`
	Welcome   *Welcome   `json:"welcome,omitempty"`
	Dismissal *Dismissal `json:"dismissal,omitempty"`

	// The relay offers a plan, the agent wants the blobs that it lacks, and the relay sends each.
	Offer *Offer `json:"offer,omitempty"`
	Want  *Want  `json:"want,omitempty"`
	Blob  *Blob  `json:"blob,omitempty"`

	// These go up.
	Update *Update `json:"update,omitempty"`
	Spans  []Span  `json:"spans,omitempty"`

	// These go both ways.
	Question *Question `json:"question,omitempty"`
	Answer   *Answer   `json:"answer,omitempty"`

	// Body belongs to Blob.
	Body []byte `json:"-"`
}

// Hello comes from an agent that holds its cluster's Lease.
type Hello struct {
	Protocol int    `json:"protocol"`
	Version  string `json:"version"`
	// LeaseScope is as for wire.AgentLease.
	LeaseScope string `json:"leaseScope,omitempty"`
	// Process tells one run of an agent from others.
	Process string `json:"process"`
	// Server is the identity of the agent's API server, if it may read that.
	Server types.UID `json:"server,omitempty"`
	// Incarnation and Plan are those of the report in the agent's record. They are zero if it has none.
	Incarnation types.UID        `json:"incarnation,omitempty"`
	Plan        wire.PlanVersion `json:"plan,omitempty"`
}

// Knock comes from an agent that does not hold the Lease. An empty Welcome tells it that the cluster is in pull mode.
type Knock struct {
	// Problem says why the agent cannot work.
	Problem string `json:"problem,omitempty"`
}

// Welcome makes the agent the cluster's.
type Welcome struct {
	// Now is the hub's time.
	Now time.Time `json:"now,omitzero"`
	// Silence is how long either side may go unheard.
	Silence time.Duration `json:"silence,omitempty"`
	// Tracing asks for the agent's spans.
	Tracing bool `json:"tracing,omitempty"`
	// Record, if set, replaces the agent's.
	Record *Update `json:"record,omitempty"`
}

// Dismissal has the agent stop, and forget its plan and record.
type Dismissal struct {
	Reason Reason `json:"reason"`
}

// Reason is why an agent is dismissed.
type Reason string

// The reasons.
const (
	Deleted Reason = "the cluster has been deleted"
	Pushed  Reason = "the cluster is no longer in pull mode"
	Taken   Reason = "an agent on another API server has the same identity"
)

// ID numbers the offers and questions of one side of a session.
type ID uint64

// Offer is the cluster's latest plan. It replaces all earlier offers.
type Offer struct {
	ID ID `json:"id"`
	// Plan is a wire.Plan with its jobs. It stays JSON, so that the agent can find the fields that it does not know.
	Plan json.RawMessage `json:"plan"`
	// Blobs are all that the plan names, directly or through its revisions.
	Blobs []api.Digest `json:"blobs,omitempty"`
	// Needs names the features that the plan needs and that no new field shows, such as a new meaning of an old one.
	Needs []string `json:"needs,omitempty"`
	// Trace is the traceparent of the plan's message.
	Trace string `json:"trace,omitempty"`
}

// Want is the one reply to an offer, or to the question of a dry run, that names blobs. It may be empty.
type Want struct {
	For   ID           `json:"for"`
	Blobs []api.Digest `json:"blobs,omitempty"`
}

// Blob says what the message's Body was wanted for.
type Blob struct {
	For ID `json:"for"`
}

// Update is what has happened on the cluster since the last one, in the hub's time.
type Update struct {
	// Whole says that a unit which is not listed has been removed. The first update of a session is whole.
	Whole bool `json:"whole,omitempty"`
	// Entries may list a unit twice. The later entry counts.
	Entries []Entry      `json:"entries,omitempty"`
	Report  *wire.Report `json:"report,omitempty"`
	// Lacks and Problem come with each Report. Lacks lists what the plan needs and the agent does not have, and Problem says
	// why the agent can do none of the plan.
	Lacks   []string `json:"lacks,omitempty"`
	Problem string   `json:"problem,omitempty"`
	// Trace is as in state.Update.
	Trace string `json:"trace,omitempty"`
}

// Entry is an outcome, with a Trace as in wire.Entry.
type Entry struct {
	Outcome wire.Outcome `json:"outcome"`
	Trace   string       `json:"trace,omitempty"`
}

// Topic is what a question asks.
type Topic string

// The relay asks the first three, and the agent the others.
const (
	Probe    Topic = "probe"
	RollCall Topic = "rollCall"
	DryRun   Topic = "dryRun"
	Twins    Topic = "twins"
	// Farewell follows the last update of an agent that stops. Leave is the same for one that has also forgotten its plan.
	Farewell Topic = "farewell"
	Leave    Topic = "leave"
)

// Question is answered once, unless the session ends.
type Question struct {
	ID    ID    `json:"id"`
	Topic Topic `json:"topic"`
	// Wait is how long the asker waits, if that is limited.
	Wait time.Duration `json:"wait,omitempty"`
	// DryRun is a wire.DryRunRequest, and Blobs are all that it names.
	DryRun json.RawMessage `json:"dryRun,omitempty"`
	Blobs  []api.Digest    `json:"blobs,omitempty"`
}

// Answer has Error, or the fields of its question's topic.
type Answer struct {
	For   ID     `json:"for"`
	Error string `json:"error,omitempty"`
	// Passed and Probed are as from Engine.Passes.
	Passed bool            `json:"passed,omitempty"`
	Probed bool            `json:"probed,omitempty"`
	Steps  []contract.Step `json:"steps,omitempty"`
	Twins  []Twin          `json:"twins,omitempty"`
}

// Twin is all that an agent learns of another cluster that is said to be its API server.
type Twin struct {
	// Lease is set if only an agent says so. The twin is then real only if the API server has this Lease.
	Lease string `json:"lease,omitempty"`
}

// Span is a finished span of the agent's.
type Span struct {
	Name string `json:"name"`
	// Self and Parent are traceparents, and so are Links.
	Self       string      `json:"self"`
	Parent     string      `json:"parent,omitempty"`
	Links      []string    `json:"links,omitempty"`
	Kind       int         `json:"kind,omitempty"`
	Start      time.Time   `json:"start"`
	End        time.Time   `json:"end"`
	Attributes []Attribute `json:"attributes,omitempty"`
	Failed     bool        `json:"failed,omitempty"`
	Error      string      `json:"error,omitempty"`
}

// Attribute has a Number, a Flag, or else a Text.
type Attribute struct {
	Key    string `json:"key"`
	Text   string `json:"text,omitempty"`
	Number *int64 `json:"number,omitempty"`
	Flag   *bool  `json:"flag,omitempty"`
}
