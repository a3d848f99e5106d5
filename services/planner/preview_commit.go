package planner

import (
	"bytes"
	"context"
	"encoding/base64"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/content/archive"
	"github.com/tenderfleet/tender/internal/content/folder"
	"github.com/tenderfleet/tender/internal/content/renderer"
	"github.com/tenderfleet/tender/internal/content/sops"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/planner/internal/change"
	"github.com/tenderfleet/tender/services/planner/internal/core"
	"github.com/tenderfleet/tender/services/planner/internal/resolve"
	"github.com/tenderfleet/tender/services/planner/internal/source"
)

// plannedRevision stands for the hash that a working tree does not have yet.
const plannedRevision = "the working tree"

// nextCommit is a working tree that is planned as the next commit of a followed branch.
type nextCommit struct {
	// named is the FleetSync that was asked about, and syncs are all that would take the commit.
	named api.Key
	syncs []*api.FleetSync
	// stored is a copy of the catalog.
	stored *catalog.Catalog
	pool   *renderer.Pool
	// keysOf gives what opens the encrypted files of a FleetSync.
	keysOf func(*api.FleetSync) folder.Keys

	// The named FleetSync's repository has this address and this selection of files, and is at lastPin.
	address   source.Address
	selection source.Selection
	lastPin   wire.Source
	// members are the sources that would move to the commit.
	members   []resolve.Want
	unchecked []contract.Problem

	packed      []byte
	files, last archive.Tree
	families    []core.Family
}

// readCommit returns nil for a query about an event. It reads the folders away from the leader's goroutine.
func (l *leader) readCommit(ctx context.Context, query contract.PreviewQuery, asker *api.TokenSpec) (*nextCommit, error) {
	if query.Sync == (api.Key{}) {
		return nil, nil
	}
	c, err := between(ctx, l, func() (*nextCommit, error) { return l.nextCommitOf(query.Sync, asker.Tenant) })
	if err != nil {
		return nil, err
	}
	c.keysOf = func(*api.FleetSync) folder.Keys { return folder.Keys{Decrypt: mask} }
	if asker.Role != api.RoleReviewer {
		resolver := resolve.New(c.stored, nil)
		c.keysOf = func(sync *api.FleetSync) folder.Keys { return l.decrypter.ForFolder(resolver.SOPSKeysOf(sync)) }
	}
	return c, c.read(ctx, query.Data, &trees{get: l.bus.Blob, unpacked: l.sources.unpacked})
}

// mask reads an encrypted file for a reviewer, with no key.
func mask(name string, data []byte) (plain, decoy []byte, err error) {
	masked, err := sops.Mask(name, data)
	return masked.Data, masked.Decoy, err
}

// nextCommitOf runs on the leader's goroutine. A tenant's plan has only its own FleetSyncs take the commit.
func (l *leader) nextCommitOf(key api.Key, asker api.Tenant) (*nextCommit, error) {
	own := l.syncs.followers[key]
	ofAnother := func(f *follower) bool { return !asker.IsZero() && f.sync.Spec.Tenant != asker }
	switch {
	case own == nil || ofAnother(own):
		return nil, fmt.Errorf("%s %w", key, contract.ErrNotFound)
	case own.source == nil:
		return nil, fmt.Errorf("%s cannot be planned: %w", key, own.failure)
	}
	c := &nextCommit{named: key, stored: l.core.Catalog.Clone(), pool: l.syncs.pool, address: source.AddressOf(own.request, own.revision()), selection: own.request.Selection()}
	if own.source.pin != nil {
		c.lastPin = *own.source.pin
	}
	groups, _ := l.syncs.groups(l.core.Catalog, l.sources)
	g := groups[slices.IndexFunc(groups, func(g *syncGroup) bool { return slices.Contains(g.followers, own) })]
	for _, t := range g.members {
		switch {
		case t.want.Suspended && t != own.source:
		case c.hasSameFiles(*t.want):
			c.members = append(c.members, *t.want)
			if t.want.Request.Trust != nil {
				c.unchecked = append(c.unchecked, contract.Problem{Object: t.want.Owner, Message: unsignedTree})
			}
		default:
			c.unchecked = append(c.unchecked, contract.Problem{Object: t.want.Owner, Message: "it has another spec.ignore, sparseCheckout or recurseSubmodules, so it is planned at its present commit"})
		}
	}
	slices.SortFunc(c.unchecked, func(a, b contract.Problem) int { return a.Object.Compare(b.Object) })
	for _, f := range g.followers {
		if f.source != nil && !ofAnother(f) && slices.ContainsFunc(c.members, func(want resolve.Want) bool { return want.Owner == f.sync.Source() }) {
			c.syncs = append(c.syncs, f.sync)
		}
	}
	return c, nil
}

func (c *nextCommit) hasSameFiles(want resolve.Want) bool {
	return wire.DigestOf(want.Request.Selection()) == wire.DigestOf(c.selection)
}

// read takes the files in, and reads the folders.
func (c *nextCommit) read(ctx context.Context, data string, blobs *trees) (err error) {
	if c.packed, err = base64.StdEncoding.DecodeString(data); err != nil {
		return fmt.Errorf("with sync, data must be a tar.gz of the repository's files, in base64: %w", err)
	}
	files, err := archive.Unpack(c.packed)
	if err != nil {
		return fmt.Errorf("the repository's files: %w", err)
	}
	c.files = archive.NewTree(files)
	if c.lastPin.Blob != "" {
		if c.last, err = blobs.Tree(c.lastPin.Blob); err != nil {
			return fmt.Errorf("read the present commit: %w", err)
		}
	}
	c.families = gatherFamilies(c.stored, c.syncs, func(sync *api.FleetSync) *change.Offer {
		return &change.Offer{Sync: sync, Commit: api.Commit{Revision: plannedRevision}, Folder: c.readFolder(ctx, sync, c.files, wire.Sum(c.packed))}
	})
	return ctx.Err()
}

func (c *nextCommit) readFolder(ctx context.Context, sync *api.FleetSync, files archive.Tree, digest api.Digest) *folder.Reading {
	children := renderer.Renderer{Pool: c.pool, Owner: "plans"}
	reader := folder.Reader{Source: sync.Source(), Keys: c.keysOf(sync)}
	reader.Build = func(ctx context.Context, files []archive.File, dir string) ([]*unstructured.Unstructured, error) {
		return children.Kustomize(ctx, string(digest), files, dir, nil)
	}
	return reader.Read(ctx, files, sync.Spec.Path)
}

// verdict takes the result of core.Follow. As with a real commit, a FleetSync that has never taken one holds up no other,
// and neither does a tenant's.
func (c *nextCommit) verdict(accepted *wire.Change, refusals []*core.Refusal) (*wire.Change, contract.Verdict) {
	var verdict contract.Verdict
	for i, family := range c.families {
		isNamed := slices.ContainsFunc(family, func(offer change.Offer) bool { return api.KeyOf(offer.Sync) == c.named })
		if refusals[i] != nil && (isNamed || family[0].Sync.Status.Applied != nil && family[0].Sync.Spec.Tenant.IsZero()) {
			for _, problem := range refusals[i].Problems {
				verdict.Problems = append(verdict.Problems, contract.Problem{Message: problem.String()})
			}
			return nil, verdict
		}
	}
	return accepted, verdict
}

// results lists the documents that differ between two catalogs. A status, and which file an object is in, do not count.
func results(before, after *catalog.Catalog, touched []api.Key) (listed []contract.Result) {
	for _, key := range touched {
		old, next := before.Get(key), after.Get(key)
		result := contract.Result{Object: key, Effect: contract.Configured}
		switch {
		case key.Kind.Info().Author != api.ByUsers:
			continue
		case old == nil:
			result.Effect = contract.Created
		case next == nil:
			result.Effect = contract.Pruned
		case sameDocument(old.Object, next.Object):
			continue
		}
		listed = append(listed, result)
	}
	return listed
}

func sameDocument(a, b api.Object) bool {
	return a.GetGeneration() == b.GetGeneration() && maps.Equal(a.GetLabels(), b.GetLabels()) && maps.Equal(a.GetAnnotations(), b.GetAnnotations())
}

// changedFiles lists what the commit adds, edits or removes.
func (c *nextCommit) changedFiles() (paths []string) {
	for _, file := range c.files {
		if data, had := c.last.File(file.Path); !had || !bytes.Equal(data, file.Data) {
			paths = append(paths, file.Path)
		}
	}
	for _, file := range c.last {
		if _, stays := c.files.File(file.Path); !stays {
			paths = append(paths, file.Path)
		}
	}
	slices.Sort(paths)
	return paths
}

// isInAFolder reports whether a file is in that of a FleetSync which takes the commit. Of any other file, a tenant's plan must
// not tell that it exists, nor that the tenant has guessed its content.
func (c *nextCommit) isInAFolder(file string) bool {
	return slices.ContainsFunc(c.syncs, func(sync *api.FleetSync) bool {
		return strings.HasPrefix("/"+file, strings.TrimSuffix(path.Join("/", sync.Spec.Path), "/")+"/")
	})
}

// takeCommit has the previewer's sources give the commit's files, and returns the keys of those that move.
func (r *previewer) takeCommit(c *nextCommit, before *catalog.Catalog, touched []api.Key) (moved []api.Key) {
	r.commit, r.files = c, c.changedFiles()
	r.verdict.Results = results(before, r.after, touched)
	r.commitPin = c.lastPin
	if r.files == nil {
		return nil
	}
	r.commitPin = wire.Source{Revision: plannedRevision, Blob: wire.Sum(c.packed)}
	r.content[r.commitPin.Blob] = c.packed
	for _, want := range c.members {
		r.pinCommit(want)
		moved = append(moved, resolve.SourceKey(want.ID()))
	}
	return moved
}

func (r *previewer) pinCommit(want resolve.Want) {
	pin := wire.Source{ID: want.ID(), Owner: want.Owner, Revision: r.commitPin.Revision, Blob: r.commitPin.Blob}
	r.pins[pin.ID] = &pin
}

// follows reports whether a source that nothing has asked for so far would have the commit's files.
func (c *nextCommit) follows(want resolve.Want) bool {
	return c != nil && want.Request != nil && source.AddressOf(*want.Request, c.lastPin.Revision) == c.address && c.hasSameFiles(want)
}

// withoutIdleSteps drops the steps whose dry run has found nothing to do. A commit has one for each unit that reads a
// folder of the repository, whichever files it changes.
func withoutIdleSteps(groups []contract.PreviewGroup) (kept []contract.PreviewGroup) {
	for _, group := range groups {
		had := len(group.Steps)
		group.Steps = slices.DeleteFunc(slices.Clone(group.Steps), func(step contract.Step) bool {
			quiet := len(step.Objects)+len(step.Unchecked) == 0 && step.Failure == "" && step.Note == ""
			return !group.Untried && step.Move == contract.Update && step.Chart == nil && quiet
		})
		if len(group.Steps) > 0 || had == 0 {
			kept = append(kept, group)
		}
	}
	return kept
}
