package wire

import (
	"strings"
	"time"

	"github.com/tenderfleet/tender/internal/redact"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// TypeChartListing carries a ChartListing.
const TypeChartListing contract.Type = "dev.tender.chart.list.v1"

// ChartListingSubject holds a chart's listing. It lies among the sources, since a stream keeps the subjects that it was made with.
func ChartListingSubject(chart ChartID) string {
	return SourceSubject(api.Digest("versions-") + DigestOf(chart))
}

// ChartListing is what a repository last said of a chart's versions. No plan depends on it.
type ChartListing struct {
	Chart ChartID `json:"chart"`
	// Versions are the highest of each minor version, as of Listed. A failure leaves both as they were.
	Versions []string  `json:"versions,omitempty"`
	Listed   time.Time `json:"listed,omitzero"`
	// Asked is the time of the last question, and Failure says why that had no answer.
	Asked   time.Time `json:"asked,omitzero"`
	Failure string    `json:"failure,omitempty"`
	// Gone says that the chart is checked no more.
	Gone bool `json:"gone,omitempty"`
}

// ChartID names a chart as viewers may see it, and alike however a profile spells it.
type ChartID struct {
	Repository string `json:"repository"`
	Name       string `json:"name"`
	// Tenant is set in a listing that was asked for with a tenant's credentials and reach.
	Tenant api.Tenant `json:"tenant,omitzero"`
}

// ChartIDOf drops the repository's name from the chart's, and a tag or digest. A chart in a folder has no name.
func ChartIDOf(origin contract.ChartOrigin) ChartID {
	id := ChartID{Repository: strings.TrimRight(origin.URL, "/"), Name: strings.TrimPrefix(origin.Name, origin.Repository+"/")}
	if !id.InRegistry() || id.Hidden() {
		return id
	}
	// Profiles split a registry's path between the two fields at any slash.
	address := strings.TrimRight(id.Repository+"/"+id.Name, "/")
	last := strings.LastIndexByte(address, '/')
	id.Repository, id.Name = address[:last], address[last+1:]
	if reference := strings.IndexAny(id.Name, ":@"); reference >= 0 {
		id.Name = id.Name[:reference]
	}
	return id
}

// InRegistry reports whether the chart's versions are tags.
func (id ChartID) InRegistry() bool { return strings.HasPrefix(id.Repository, "oci://") }

// Hidden reports whether a Secret has shaped the chart's name or its repository's address.
func (id ChartID) Hidden() bool { return id.Repository == redact.Hidden || id.Name == redact.Hidden }

// InFolder reports whether the chart is a folder of a source, which has no list of versions.
func (id ChartID) InFolder() bool {
	scheme, _, _ := strings.Cut(strings.ToLower(id.Repository), "://")
	return scheme == "gitrepository" || scheme == "ocirepository" || scheme == "bucket"
}
