package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/tenderfleet/tender/cmd/tender/internal/checkout"
	"github.com/tenderfleet/tender/internal/client"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/planner"
)

// followed is a FleetSync with what its Git or OCI repository's document says.
type followed struct {
	sync   api.FleetSync
	source followedSpec
}

type followedSpec struct {
	URL string `json:"url"`
	planner.Selection
}

// folder is the FleetSync's, from the repository's root.
func (f followed) folder() string { return path.Join(".", strings.TrimLeft(f.sync.Spec.Path, "/")) }

// onlyFolder is the absolute path of what -f names, if that is one folder and no flag asks for an apply or a delete.
func (f *previewFlags) onlyFolder() string {
	if len(f.paths) != 1 || f.deleting || f.force || f.pruning != (pruneFlags{}) {
		return ""
	}
	folder, err := filepath.Abs(f.paths[0])
	if info, errStat := os.Stat(folder); err != nil || errStat != nil || !info.IsDir() {
		return ""
	}
	return folder
}

// mayBeCommit reports whether it takes the server to say how the files are planned.
func (f *previewFlags) mayBeCommit() bool {
	folder := f.onlyFolder()
	return f.sync != "" || folder != "" && checkout.Root(folder) != ""
}

// commit packs the working tree, if the files are those of a followed repository.
func (f *previewFlags) commit(ctx context.Context, c *client.Client) (request client.Request, isCommit bool, err error) {
	folder := f.onlyFolder()
	if folder == "" {
		return request, false, errors.New("--sync takes one folder with -f, and none of --delete, --prune and --force")
	}
	query := contract.ListQuery{Kind: api.KindFleetSync}
	if f.sync != "" {
		query.Namespace, query.Name = f.namespace.name(), f.sync
	}
	candidates, err := listFollowed(ctx, c, query)
	if err != nil {
		return request, false, err
	}
	root := checkout.Root(folder)
	for _, each := range candidates {
		top, isItsFolder := rootAbove(folder, each.folder())
		if f.sync == "" && (top != root || !isItsFolder || !checkout.IsCloneOf(root, each.source.URL)) {
			continue
		}
		// Without Git, the folder is the FleetSync's or the repository's root.
		root = cmp.Or(root, top)
		tracked, err := checkout.Tracked(root)
		if err != nil {
			return request, false, err
		}
		packed, err := planner.Folder{Files: os.DirFS(root), Tracked: tracked}.Pack(each.source.Selection)
		if err != nil {
			return request, false, fmt.Errorf("cannot read the working tree %s: %w", root, err)
		}
		return client.Committing(api.KeyOf(&each.sync), packed), true, nil
	}
	if f.sync != "" {
		return request, false, notFoundNear(ctx, c, api.Key{Kind: api.KindFleetSync, Namespace: query.Namespace, Name: query.Name})
	}
	return request, false, nil
}

// rootAbove returns the folder from which a relative path leads to the given one, or else the given one.
func rootAbove(folder, relative string) (root string, leads bool) {
	if relative == "." {
		return folder, true
	}
	return strings.CutSuffix(folder, string(filepath.Separator)+filepath.FromSlash(relative))
}

func listFollowed(ctx context.Context, c *client.Client, query contract.ListQuery) ([]followed, error) {
	syncs, _, err := list(ctx, c, query)
	if err != nil {
		return nil, err
	}
	all := make([]followed, len(syncs))
	for i := range syncs {
		if err := json.Unmarshal(syncs[i].json, &all[i].sync); err != nil {
			return nil, err
		}
		key := all[i].sync.Source()
		repositories, _, err := list(ctx, c, contract.ListQuery{Kind: key.Kind, Namespace: key.Namespace, Name: key.Name})
		if err == nil && len(repositories) > 0 {
			err = json.Unmarshal(repositories[0].json, &struct {
				Spec *followedSpec `json:"spec"`
			}{&all[i].source})
		}
		if err != nil {
			return nil, err
		}
	}
	return all, nil
}
