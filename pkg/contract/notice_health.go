package contract

import "github.com/tenderfleet/tender/pkg/api"

// Notices of a ClusterHealthCheck, which also go to its own notifications.
const (
	TypeHealthCheckFailed Type = "dev.tender.healthcheck.failed.v1"
	TypeHealthCheckPassed Type = "dev.tender.healthcheck.passed.v1"
)

// Notices of add-ons that were deployed and ready.
const (
	TypeAddonDown Type = "dev.tender.addon.down.v1"
	TypeAddonUp   Type = "dev.tender.addon.up.v1"
)

// HealthCheckNotice is about clusters on which one check of a ClusterHealthCheck has begun to fail, or passes.
type HealthCheckNotice struct {
	Notice
	Affected

	ClusterHealthCheck string `json:"clusterHealthCheck"`
	// Check is the check's type and name, such as HealthCheck:pods.
	Check string `json:"check"`
	// Failing has the first few entries that are not healthy, each with its message.
	Failing []string `json:"failing,omitempty"`
	// Unknown says that the check has not failed, but cannot be judged. Failing then says why.
	Unknown bool `json:"unknown,omitempty"`
	// Gone says that a check which did not pass has not recovered, but applies to these clusters no more.
	Gone bool `json:"gone,omitempty"`
}

// AddonNotice is about an add-on whose objects have stopped being ready, or are ready again.
type AddonNotice struct {
	Notice
	Affected

	Profile api.Key `json:"profile"`
	// Message names an object that is not ready, and says why.
	Message string `json:"message,omitempty"`
	// Gone says that an add-on which was down has not recovered, but is wanted no more.
	Gone bool `json:"gone,omitempty"`
}
