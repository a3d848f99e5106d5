package cli

import (
	"github.com/tenderfleet/tender/internal/tenancy"
	"github.com/tenderfleet/tender/pkg/api"
)

// tenantFlag is the value of a flag that names a tenant.
type tenantFlag struct{ tenant *api.Tenant }

func (f tenantFlag) Set(text string) (err error) {
	*f.tenant, err = tenancy.Parse(text)
	return err
}

func (f tenantFlag) String() string {
	if f.tenant.IsZero() {
		return ""
	}
	return f.tenant.String()
}

func (tenantFlag) Type() string { return "NAMESPACE/NAME" }
