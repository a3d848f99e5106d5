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
	// reported is set for what Tender makes and users cannot store.
	reported bool
	table    table
}

func resources() []resource {
	return []resource{
		{api.KindClusterProfile, []string{"clusterprofiles", "clusterprofile", "cp"}, false, profileTable()},
		{api.KindProfile, []string{"profiles", "profile", "prof"}, false, profileTable()},
		{api.KindCluster, []string{"sveltosclusters", "sveltoscluster", "clusters", "cluster", "sc"}, false, clusterTable()},
		{api.KindCAPICluster, []string{"capiclusters", "capicluster"}, true, clusterTable()},
		{api.KindClusterGroup, []string{"clustergroups", "clustergroup", "groups", "group"}, false, groupTable()},
		{api.KindConfigMap, []string{"configmaps", "configmap", "cm"}, false, configMapTable()},
		{api.KindSecret, []string{"secrets", "secret"}, false, secretTable()},
		{api.KindNamespace, []string{"namespaces", "namespace", "ns"}, false, namespaceTable()},
		{api.KindGitRepository, []string{"gitrepositories", "gitrepository", "gitrepo"}, false, gitTable()},
		{api.KindOCIRepository, []string{"ocirepositories", "ocirepository", "ocirepo"}, false, ociTable()},
		{api.KindPause, []string{"pauses", "pause"}, true, pauseTable()},
		{api.KindToken, []string{"tokens", "token"}, false, tokenTable()},
		{api.KindEventSource, []string{"eventsources", "eventsource"}, false, eventSourceTable()},
		{api.KindEventTrigger, []string{"eventtriggers", "eventtrigger", "triggers", "trigger"}, false, eventTriggerTable()},
		{api.KindEventRecord, []string{"eventrecords", "eventrecord", "records", "record"}, false, eventRecordTable()},
		{api.KindWebhookSink, []string{"webhooksinks", "webhooksink", "sinks", "sink"}, false, sinkTable()},
		{api.KindListener, []string{"listeners", "listener"}, true, listenerTable()},
		{api.KindClusterSummary, []string{"clustersummaries", "clustersummary", "summaries", "summary", "cs"}, true, summaryTable()},
		{api.KindClusterSummary, []string{"units", "unit"}, true, unitTable()},
		{api.KindClusterConfiguration, []string{"clusterconfigurations", "clusterconfiguration", "cc"}, true, configurationTable()},
		{api.KindClusterReport, []string{"clusterreports", "clusterreport", "cr"}, true, reportTable()},
	}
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
