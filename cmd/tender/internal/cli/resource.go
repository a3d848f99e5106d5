package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tenderfleet/tender/pkg/api"
)

// resource is something that the command line can name.
type resource struct {
	kind api.Kind
	// names begins with the plural.
	names []string
	table table
}

// resources has each kind of the table of kinds that has names, and units.
func resources() (all []resource) {
	computed := computedTables()
	for _, row := range api.Kinds() {
		if len(row.Names) == 0 {
			continue
		}
		table, isComputed := computed[row.Kind]
		if !isComputed {
			table = declaredTable(row.Columns)
		}
		all = append(all, resource{row.Kind, row.Names, table})
		if row.Kind == api.KindClusterSummary {
			all = append(all, resource{row.Kind, []string{"units", "unit"}, unitTable()})
		}
	}
	return all
}

// computedTables has the kinds whose cells take more than the JSONPaths of the kind's Columns.
func computedTables() map[api.Kind]table {
	return map[api.Kind]table{
		api.KindClusterProfile: profileTable(), api.KindProfile: profileTable(),
		api.KindCluster: clusterTable(), api.KindCAPICluster: clusterTable(), api.KindClusterGroup: groupTable(),
		api.KindClusterSet: setTable(), api.KindSet: setTable(),
		api.KindConfigMap: configMapTable(), api.KindSecret: secretTable(),
		api.KindGitRepository: gitTable(), api.KindOCIRepository: ociTable(),
		api.KindPause: pauseTable(), api.KindToken: tokenTable(),
		api.KindEventSource: eventSourceTable(), api.KindEventTrigger: eventTriggerTable(), api.KindEventRecord: eventRecordTable(),
		api.KindWebhookSink: sinkTable(), api.KindListener: listenerTable(),
		api.KindClusterSummary: summaryTable(), api.KindClusterConfiguration: configurationTable(), api.KindClusterReport: reportTable(),
	}
}

// readOnly is true for what users can neither change nor delete.
func (r resource) readOnly() bool {
	author := r.kind.Info().Author
	return author != api.ByUsers && author != api.ByTriggers && author != api.BySignIn
}

func (r resource) plural() string { return r.names[0] }

func plurals() (names []string) {
	for _, r := range resources() {
		names = append(names, r.plural())
	}
	return names
}

// findResource also takes a name with its group, such as profiles.config.projectsveltos.io.
func findResource(word string) (resource, error) {
	name, qualifier, _ := strings.Cut(strings.ToLower(word), ".")
	for _, r := range resources() {
		group, version, _ := strings.Cut(r.kind.APIVersion(), "/")
		if slices.Contains(r.names, name) && strings.HasPrefix(group, strings.TrimPrefix(qualifier, version+".")) {
			return r, nil
		}
	}
	return resource{}, fmt.Errorf("unknown kind %q; use one of %s", word, strings.Join(plurals(), ", "))
}

// target is one object or, with no name, all of a kind.
type target struct {
	resource
	name string
}

func (t target) key(namespace string) api.Key {
	if !t.kind.Namespaced() {
		namespace = ""
	}
	return api.Key{Kind: t.kind, Namespace: namespace, Name: t.name}
}

// parseTargets reads kubectl's two forms: KIND[,KIND] [NAME...] and KIND/NAME...
func parseTargets(args []string) (targets []target, err error) {
	var pairs []string
	if strings.Contains(args[0], "/") {
		pairs = args
	} else {
		for kind := range strings.SplitSeq(args[0], ",") {
			if len(args) == 1 {
				pairs = append(pairs, kind)
			}
			for _, name := range args[1:] {
				pairs = append(pairs, kind+"/"+name)
			}
		}
	}
	for _, pair := range pairs {
		kind, name, named := strings.Cut(pair, "/")
		switch {
		case strings.Contains(name, "/"):
			return nil, fmt.Errorf("%q is no name; give the namespace with -n", name)
		case name == "" && (named || len(args) > 1):
			return nil, fmt.Errorf("%q lacks a name; write KIND NAME or KIND/NAME", pair)
		}
		r, err := findResource(kind)
		if err != nil {
			return nil, err
		}
		targets = append(targets, target{r, name})
	}
	return targets, nil
}

func shortName(key api.Key) string {
	return oneLine(strings.ToLower(string(key.Kind)) + "/" + key.Name)
}

func notFound(key api.Key) error { return fmt.Errorf("%s not found", key) }
