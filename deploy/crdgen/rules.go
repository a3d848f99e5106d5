package main

import (
	"bytes"
	"fmt"

	"github.com/tenderfleet/tender/pkg/api"
)

// bridgeRules are the RBAC rules that the bridge needs for the kinds that it watches.
func bridgeRules() []byte {
	text := bytes.NewBufferString(generatedHeader)
	for _, row := range api.Kinds() {
		if row.Bridge != api.Imported && row.Bridge != api.Exported {
			continue
		}
		resource := row.GroupVersionResource()
		rule := func(name, verbs string) {
			fmt.Fprintf(text, "- {apiGroups: [%s], resources: [%s], verbs: [%s]}\n", resource.Group, name, verbs)
		}
		switch {
		case row.Bridge == api.Exported:
			rule(resource.Resource, "get, list, watch, create, update, delete")
		case row.BridgeWritesStatus && !isRanchers(row):
			// The update is for finalizers: the bridge adds its own, and removes those that Sveltos has left.
			rule(resource.Resource, "get, list, watch, update")
		default:
			rule(resource.Resource, "get, list, watch")
		}
		if row.Bridge == api.Exported || row.BridgeWritesStatus {
			rule(resource.Resource+"/status", "update")
		}
	}
	return text.Bytes()
}
