package management

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tenderfleet/tender/pkg/api"
)

// List is all the objects of one kind.
type List struct {
	// Known says that Objects is complete. It is also true, with no Home.ID, if the kind has no CRD.
	Known bool
	// Err says why it is not known. It is nil during the first reading.
	Err     error
	Home    Home
	Objects map[api.Key]*Object
}

// Lists has a List for each kind.
type Lists map[api.Kind]List

// Get returns nil for an object that does not exist, or whose list is not known.
func (l Lists) Get(key api.Key) *Object { return l[key.Kind].Objects[key] }

// Loading reports whether some kind has not been tried yet.
func (l Lists) Loading() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(l)), func(list List) bool { return !list.Known && list.Err == nil })
}

// isWatched is true for the kinds of which the bridge watches all objects. Others are read only while something refers to them.
func isWatched(kind api.KindInfo) bool {
	return kind.Bridge == api.Imported || kind.Bridge == api.Exported
}

// readableVersions lists the versions to choose from, the best first, for a kind whose CRD is not Tender's to install.
func readableVersions(kind api.KindInfo) []string {
	if kind.Author != api.ByBridge {
		return nil
	}
	return append([]string{kind.GroupVersionResource().Version}, kind.OlderVersions...)
}

// View watches the CRDs, and each watched kind while it has a CRD.
type View struct {
	cluster *Cluster
	kinds   []api.KindInfo
	changed func(api.BridgeRole)
	watches sync.WaitGroup
	// replaced gets ErrReplaced from any watch.
	replaced chan error

	mu sync.Mutex
	// definitions is nil while the CRDs are not known, and unread then says why.
	definitions map[string]definition
	unread      error
	// crdChanges counts the changes of CRDs.
	crdChanges int
	watched    map[api.Kind]*watched
}

type watched struct {
	List
	stop context.CancelFunc
}

// NewView returns a View that calls changed with the role of each kind whose objects change. The call must not block.
func NewView(cluster *Cluster, summaries bool, changed func(api.BridgeRole)) *View {
	var kinds []api.KindInfo
	for _, kind := range api.Kinds() {
		// A report of a DryRun is asked for, and a takeover reads those of classifiers. The others grow with the fleet.
		needed := []api.Kind{api.KindClusterReport, api.KindClassifierReport, api.KindManagementClassifierReport}
		optional := kind.Bridge == api.Exported && !slices.Contains(needed, kind.Kind)
		if isWatched(kind) && (summaries || !optional) {
			kinds = append(kinds, kind)
		}
	}
	return &View{cluster: cluster, kinds: kinds, changed: changed, replaced: make(chan error, 1), watched: map[api.Kind]*watched{}}
}

// Run watches until ctx ends or the cluster is replaced.
func (v *View) Run(ctx context.Context) error {
	defer v.watches.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	update := func(change func()) {
		v.update(api.Imported, func() {
			change()
			v.crdChanges++
			v.syncWatches(ctx)
		})
	}
	v.start(ctx, &v.watches, listWatch{
		resource: definitions, detail: metadataOnly,
		listed: func(crds []metav1.Object) {
			update(func() {
				v.definitions, v.unread = map[string]definition{}, nil
				for _, crd := range crds {
					v.definitions[crd.GetName()] = definitionOf(crd)
				}
			})
		},
		changed: func(crd metav1.Object, deleted bool) {
			update(func() {
				v.definitions[crd.GetName()] = definitionOf(crd)
				if deleted {
					delete(v.definitions, crd.GetName())
				}
			})
		},
		broken: func(err error) { v.update(api.Imported, func() { v.definitions, v.unread = nil, err }) },
	})
	select {
	case <-ctx.Done():
		return ctx.Err()
	case err := <-v.replaced:
		return err
	}
}

func (v *View) start(ctx context.Context, running *sync.WaitGroup, lw listWatch) {
	running.Go(func() {
		if err := v.cluster.follow(ctx, lw); errors.Is(err, ErrReplaced) {
			select {
			case v.replaced <- err:
			default:
			}
		}
	})
}

func (v *View) update(role api.BridgeRole, change func()) {
	defer v.changed(role)
	v.mu.Lock()
	defer v.mu.Unlock()
	change()
}

// syncWatches starts, stops or restarts the watch of each kind whose CRD has come, gone or been made again.
func (v *View) syncWatches(ctx context.Context) {
	for _, kind := range v.kinds {
		resource := kind.GroupVersionResource().GroupResource()
		crd, defined := v.definitions[resource.String()]
		home := v.cluster.home(resource, crd)
		if old := v.watched[kind.Kind]; old != nil {
			if old.Home.ID == home.ID {
				old.Home = home
				continue
			}
			old.stop()
			delete(v.watched, kind.Kind)
		}
		if defined {
			v.watched[kind.Kind] = v.watch(ctx, kind, home)
		}
	}
}

func (v *View) watch(ctx context.Context, kind api.KindInfo, home Home) *watched {
	w := &watched{List: List{Home: home}}
	ctx, w.stop = context.WithCancel(ctx)
	take := func(item metav1.Object) (api.Key, *Object) {
		return api.Key{Kind: kind.Kind, Namespace: item.GetNamespace(), Name: item.GetName()}, NewObject(item.(*unstructured.Unstructured))
	}
	v.start(ctx, &v.watches, listWatch{
		resource: kind.GroupVersionResource(), versions: readableVersions(kind),
		listed: func(items []metav1.Object) {
			objects := make(map[api.Key]*Object, len(items))
			for _, item := range items {
				key, object := take(item)
				objects[key] = object
			}
			v.update(kind.Bridge, func() { w.Known, w.Err, w.Objects = true, nil, objects })
		},
		changed: func(item metav1.Object, deleted bool) {
			key, object := take(item)
			v.update(kind.Bridge, func() {
				w.Objects[key] = object
				if deleted {
					delete(w.Objects, key)
				}
			})
		},
		broken: func(err error) { v.update(kind.Bridge, func() { w.Known, w.Err, w.Objects = false, err, nil }) },
	})
	return w
}

// Lists copies what is known of the kinds that have one of the roles.
func (v *View) Lists(roles ...api.BridgeRole) Lists {
	v.mu.Lock()
	defer v.mu.Unlock()
	lists := Lists{}
	for _, kind := range v.kinds {
		w := v.watched[kind.Kind]
		switch {
		case !slices.Contains(roles, kind.Bridge):
		case v.definitions == nil:
			lists[kind.Kind] = List{Err: v.unread}
		case w == nil:
			lists[kind.Kind] = List{Known: true}
		default:
			list := w.List
			list.Objects = maps.Clone(list.Objects)
			lists[kind.Kind] = list
		}
	}
	return lists
}

// home is not known while the CRDs are not.
func (v *View) home(resource schema.GroupResource) (home Home, known bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.cluster.home(resource, v.definitions[resource.String()]), v.definitions != nil
}

func (v *View) crdChangeCount() int {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.crdChanges
}

// Get returns nil for an object that is not listed.
func (v *View) Get(key api.Key) *Object {
	v.mu.Lock()
	defer v.mu.Unlock()
	if w := v.watched[key.Kind]; w != nil {
		return w.Objects[key]
	}
	return nil
}
