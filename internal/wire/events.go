package wire

import (
	"reflect"

	"github.com/tenderfleet/tender/pkg/api"
)

// EventDescription is a type of event for code that handles them all alike.
type EventDescription struct {
	Type    Type
	Summary string
	// Data is nil for a type that carries documents.
	Data reflect.Type
}

// Events lists the types that users may send. The contract is made from it.
func Events() []EventDescription {
	return []EventDescription{
		{TypeApply, "Store objects as one change. A publisher needs a grant.", nil},
		{TypeDelete, "Delete objects, of which only kinds and names are read, as one change. A publisher needs a grant.", nil},
		{TypeLabel, "Edit an object's labels. A publisher needs a grant: for a cluster, one that names each key.", reflect.TypeFor[MetadataEdit]()},
		{TypeAnnotate, "Edit an object's annotations. A publisher needs a grant.", reflect.TypeFor[MetadataEdit]()},
		{TypeClusterLabel, "Set and remove a cluster's labels. A publisher needs a grant that names each key.", reflect.TypeFor[ClusterLabels]()},
		{TypeClusterRegister, "Add a cluster, or give it new credentials. A publisher needs a grant for the cluster and its Secret.", reflect.TypeFor[Registration]()},
		{TypePause, "Start no work within a scope. For admins.", reflect.TypeFor[PauseRequest]()},
		{TypeResume, "End the pause of a scope. For admins.", reflect.TypeFor[api.Scope]()},
		{TypeRedeploy, "Write what is wanted again, whatever others have done to it. For admins.", reflect.TypeFor[api.Scope]()},
		{TypeRetry, "Try failed units again now. For admins.", reflect.TypeFor[api.Scope]()},
		{TypeRollback, "Give a profile an earlier revision. For admins.", reflect.TypeFor[RollbackRequest]()},
		{TypeApprove, "Release held removals. For admins.", reflect.TypeFor[Approval]()},
	}
}
