package agent

import (
	"context"
	"encoding/json"
	"maps"
	"slices"

	"github.com/tenderfleet/tender/internal/agentlink"
	"github.com/tenderfleet/tender/internal/content/blob"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// features are those of Offer.Needs that this agent has.
var features []string

// reading is a plan as far as this agent understands it. A newer hub may set fields that the agent does not know, and
// passing over one, such as a tenant, could do harm.
type reading struct {
	// plan is nil if the agent can do none of it. Otherwise the jobs that it cannot do are paused, and the queries that it
	// cannot answer are left out. So a profile can still upgrade the agent.
	plan  *wire.Plan
	lacks []string
}

// reader finds what the agent lacks. It is not safe for concurrent use.
type reader struct {
	blobs blob.Source
	// known and earlier have what it lacks for each blob of this plan and of the one before.
	known, earlier map[api.Digest][]string
}

// read fails only if it cannot fetch a blob.
func (r *reader) read(ctx context.Context, offer *agentlink.Offer) (result reading, err error) {
	r.known, r.earlier = map[api.Digest][]string{}, r.known
	defer func() {
		slices.Sort(result.lacks)
		result.lacks = slices.Compact(result.lacks)
	}()
	plan, err := wire.Decode[wire.Plan](offer.Plan)
	if err != nil {
		return reading{lacks: []string{"the plan's format"}}, nil // No later try could read it.
	}
	given, understood := generic(offer.Plan), generic(wire.Canonical(plan))
	givenJobs, understoodJobs := takeList(given, "jobs"), takeList(understood, "jobs")

	lacks := slices.DeleteFunc(slices.Clone(offer.Needs), func(need string) bool { return slices.Contains(features, need) })
	checks, err := lacksIn[wire.ClusterChecks](ctx, r, "checks", plan.Access.Checks)
	if lacks = slices.Concat(lacks, checks, unknownFields("plan", given, understood)); len(lacks) > 0 || err != nil {
		return reading{lacks: lacks}, err
	}
	for i := range plan.Jobs {
		job := &plan.Jobs[i]
		unknown := unknownFields("job", givenJobs[i], understoodJobs[i])
		for _, revision := range []api.Digest{job.Revision, job.Next} {
			more, err := lacksIn[wire.Revision](ctx, r, "revision", revision)
			if err != nil {
				return reading{}, err
			}
			unknown = append(unknown, more...)
		}
		if len(unknown) > 0 {
			job.Paused, lacks = describeLacks(unknown), append(lacks, unknown...)
		}
	}
	for observer, query := range plan.Queries {
		unknown, err := lacksIn[wire.Query](ctx, r, "query", query)
		if err != nil {
			return reading{}, err
		}
		if len(unknown) > 0 {
			delete(plan.Queries, observer)
			lacks = append(lacks, unknown...)
		}
	}
	return reading{plan, lacks}, nil
}

func lacksIn[T any](ctx context.Context, r *reader, name string, digest api.Digest) ([]string, error) {
	lacks, known := r.known[digest]
	if !known {
		lacks, known = r.earlier[digest]
	}
	if !known && digest != "" {
		data, err := r.blobs.Blob(ctx, digest)
		if err != nil {
			return nil, err
		}
		lacks = unknownIn[T](name, data)
	}
	r.known[digest] = lacks
	return lacks, nil
}

// unknownIn names the fields of some JSON that get lost when it is read as a T. Unlike a strict decoder, that also covers
// the types that decode themselves.
func unknownIn[T any](name string, data []byte) []string {
	value, err := wire.Decode[T](data)
	if err != nil {
		return []string{"the " + name + "'s format"}
	}
	return unknownFields(name, generic(data), generic(wire.Canonical(value)))
}

func generic(data []byte) (object map[string]any) {
	_ = json.Unmarshal(data, &object) // It has been read as a struct.
	return object
}

func takeList(object map[string]any, field string) []any {
	list, _ := object[field].([]any)
	delete(object, field)
	return list
}

// unknownFields counts even a false or a zero. The hub leaves out a field that asks for nothing.
func unknownFields(name string, given, understood any) (unknown []string) {
	switch given := given.(type) {
	case map[string]any:
		kept, _ := understood.(map[string]any)
		for _, field := range slices.Sorted(maps.Keys(given)) {
			if _, known := kept[field]; known {
				unknown = append(unknown, unknownFields(name, given[field], kept[field])...)
			} else if given[field] != nil {
				unknown = append(unknown, name+"."+field)
			}
		}
	case []any:
		kept, _ := understood.([]any)
		for i := range min(len(given), len(kept)) {
			unknown = append(unknown, unknownFields(name, given[i], kept[i])...)
		}
	}
	return unknown
}
