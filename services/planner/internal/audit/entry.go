// Package audit makes the entries of the audit trail, seals them into pages, and searches them. It does no I/O.
package audit

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tenderfleet/tender/internal/limits"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

var actions = map[contract.Type]contract.Action{
	contract.TypeApply: contract.ActionApply, contract.TypeDelete: contract.ActionDelete,
	contract.TypeLabel: contract.ActionLabel, contract.TypeClusterLabel: contract.ActionLabel, contract.TypeAnnotate: contract.ActionAnnotate,
	contract.TypeClusterRegister: contract.ActionRegister, contract.TypeApprove: contract.ActionApprove,
	contract.TypePause: contract.ActionPause, contract.TypeResume: contract.ActionResume,
	contract.TypePromote: contract.ActionPromote, contract.TypeAbort: contract.ActionAbort,
	contract.TypeRetry: contract.ActionRetry, contract.TypeRedeploy: contract.ActionRedeploy, contract.TypeRollback: contract.ActionRollback,
	contract.TypeSync: contract.ActionSync, contract.TypeRenew: contract.ActionRenew,
	wire.TypeSignIn: contract.ActionSignIn, wire.TypeSignOut: contract.ActionSignOut,
}

// Event is the accepted event that has made a change.
type Event struct {
	Type contract.Type
	// Data is the event's JSON, if it carries no documents.
	Data    []byte
	Session contract.Sender
	Results []contract.Result
}

// RecordEvent gives a change its entry. Another system's event gets none: it changes only what triggers make, and may come by the thousand.
func RecordEvent(c *wire.Change, e Event) {
	action, audited := actions[e.Type]
	if !audited {
		return
	}
	entry := entryOf(c, action, e.Results)
	entry.Session = e.Session
	describe(&entry, e)
	if action == contract.ActionSync && len(entry.Objects) == 0 {
		return // The bridge has only said what is missing, or answered a classifier.
	}
	switch {
	case c.Steering.DeletesVolumes:
		entry.Detail = join(entry.Detail, "approves its removals, volumes too")
	case c.Steering.Approves:
		entry.Detail = join(entry.Detail, "approves its removals")
	}
	if len(entry.Detail) > limits.AuditDetailBytes {
		entry.Detail = strings.ToValidUTF8(entry.Detail[:limits.AuditDetailBytes], "") + "…"
	}
	c.Audit.Entries = []contract.AuditEntry{entry}
}

// RecordCommit gives the change of a commit its entry.
func RecordCommit(c *wire.Change, results []contract.Result) {
	entry := entryOf(c, contract.ActionCommit, results)
	entry.Detail = c.Commit.Revision
	if c.Commit.Author != "" {
		entry.Detail += fmt.Sprintf(", which names %q as its author", c.Commit.Author)
	}
	c.Audit.Entries = []contract.AuditEntry{entry}
}

func entryOf(c *wire.Change, action contract.Action, results []contract.Result) contract.AuditEntry {
	entry := contract.AuditEntry{Change: c.Number, Time: c.Time, By: c.Author, Action: action}
	// A verdict leaves out what goes along with an object, such as a provider's sessions.
	unreported := make(map[api.Key]bool, len(c.Delete))
	for _, key := range c.Delete {
		// The bridge deletes notes of objects too, and reports each object.
		unreported[key] = key.Kind == api.KindSession || key.Kind.Info().Author == api.ByUsers && action != contract.ActionSync
	}
	for _, result := range results {
		if result.Effect != contract.Unchanged && result.Effect != contract.NotFound {
			entry.Objects = append(entry.Objects, result)
			delete(unreported, result.Object)
		}
	}
	for _, key := range c.Delete {
		if unreported[key] {
			entry.Objects = append(entry.Objects, contract.Result{Object: key, Effect: contract.Deleted})
		}
	}
	return entry
}

// describe adds what the results do not say. Of annotations it takes only the keys, since kubectl copies whole Secrets into one.
func describe(entry *contract.AuditEntry, e Event) {
	switch entry.Action {
	case contract.ActionLabel, contract.ActionAnnotate:
		edit := read[contract.ClusterLabels](e)
		var words []string
		for _, key := range slices.Sorted(maps.Keys(edit.Set)) {
			if entry.Action == contract.ActionLabel {
				key += "=" + edit.Set[key]
			}
			words = append(words, key)
		}
		for _, key := range edit.Remove {
			words = append(words, key+"-")
		}
		entry.Detail = strings.Join(words, " ")
	case contract.ActionPause:
		pause := read[contract.PauseRequest](e)
		entry.Objects, entry.Detail = resultsIn(pause.Scope, contract.Paused), join(pause.String(), pause.Reason)
	case contract.ActionResume:
		scope := read[api.Scope](e)
		entry.Objects, entry.Detail = resultsIn(scope, contract.Resumed), scope.String()
	case contract.ActionRetry:
		describeScope(entry, read[api.Scope](e), contract.Retried)
	case contract.ActionRedeploy:
		describeScope(entry, read[api.Scope](e), contract.Redeployed)
	case contract.ActionApprove:
		entry.Detail = read[api.Scope](e).String()
		entry.Objects = append(entry.Objects, resultsIn(api.Scope{Cluster: read[api.Scope](e).Cluster}, contract.Approved)...)
	case contract.ActionPromote:
		request := read[contract.PromoteRequest](e)
		entry.Detail = fmt.Sprintf("revision %d at stage %s", request.Revision, request.Stage)
	case contract.ActionRollback:
		entry.Detail = "to the version before"
		if to := read[contract.RollbackRequest](e).To; to != 0 {
			entry.Detail = fmt.Sprintf("to version %d", to)
		}
	case contract.ActionSignIn:
		request := read[wire.SignIn](e)
		entry.Detail = fmt.Sprintf("rule %s, subject %s", request.Rule, request.Subject)
	default:
	}
}

// describeScope names the scope in place of its pairs, of which a fleet has thousands.
func describeScope(entry *contract.AuditEntry, scope api.Scope, effect contract.Effect) {
	others := slices.DeleteFunc(entry.Objects, func(result contract.Result) bool {
		return result.Object.Kind == api.KindClusterSummary || result.Object.Kind.IsCluster()
	})
	entry.Objects, entry.Detail = append(resultsIn(scope, effect), others...), scope.String()
}

func resultsIn(scope api.Scope, effect contract.Effect) (results []contract.Result) {
	for _, key := range []api.Key{scope.Profile, scope.Cluster} {
		if key != (api.Key{}) {
			results = append(results, contract.Result{Object: key, Effect: effect})
		}
	}
	return results
}

func read[T any](e Event) (body T) {
	_ = json.Unmarshal(e.Data, &body) // The planner has read it before.
	return body
}

func join(first, second string) string {
	if first == "" || second == "" {
		return first + second
	}
	return first + ": " + second
}
