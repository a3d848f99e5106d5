package catalog

import (
	"strings"

	"github.com/tenderfleet/tender/pkg/api"
)

// The labels by which Sveltos, and Tender after it, say what a generated object comes from.
const (
	TriggerLabelPrefix     = "eventtrigger.lib.projectsveltos.io/"
	LabelSourceNamespace   = TriggerLabelPrefix + "clusterNamespace"
	LabelSourceName        = TriggerLabelPrefix + "clustername"
	LabelSourceType        = TriggerLabelPrefix + "clustertype"
	LabelResourceNamespace = TriggerLabelPrefix + "resourcenamespace"
	LabelResourceName      = TriggerLabelPrefix + "resourcename"
	LabelEventOrigin       = TriggerLabelPrefix + "cesource"
	LabelEventSubject      = TriggerLabelPrefix + "cesubject"
)

// Cause is what Sveltos has generated an object from. The resource is empty without oneForEvent.
type Cause struct {
	Trigger, Cluster                api.Key
	ResourceNamespace, ResourceName string
}

// CauseOf reads the labels of an object. It reports false unless a trigger has generated the object, and not from a CloudEvent.
func CauseOf(labels map[string]string) (cause Cause, generated bool) {
	cause = Cause{
		Trigger:           api.Key{Kind: api.KindEventTrigger, Name: labels[api.LabelEventTrigger]},
		Cluster:           api.Key{Kind: api.KindCluster, Namespace: labels[LabelSourceNamespace], Name: labels[LabelSourceName]},
		ResourceNamespace: labels[LabelResourceNamespace], ResourceName: labels[LabelResourceName],
	}
	if strings.EqualFold(labels[LabelSourceType], "capi") {
		cause.Cluster.Kind = api.KindCAPICluster
	}
	return cause, cause.Trigger.Name != "" && cause.Cluster.Name != "" && labels[LabelEventOrigin] == ""
}
