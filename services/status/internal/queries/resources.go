package queries

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/status/internal/fold"
)

// Resources gives what HealthChecks report on a page of clusters. WithheldResources adds what may quote a Secret.
var (
	Resources         = resourcesQuestion("resources", false)
	WithheldResources = resourcesQuestion("withheldresources", true)
)

// resourcesPageBytes ends a page, with the cluster that takes it beyond about so many bytes.
const resourcesPageBytes = 4 << 20

// resourcesPage has a list for each cluster, and none that is empty.
type resourcesPage struct {
	Clusters [][]contract.CheckedResources
	More     bool
	size     int
}

// add reports whether the page had room for another cluster.
func (p *resourcesPage) add(reports []contract.CheckedResources, limit int) bool {
	if len(p.Clusters) == limit || p.size > resourcesPageBytes {
		p.More = true
		return false
	}
	const entryBytes = 200
	for _, report := range reports {
		for i := range report.Resources {
			p.size += entryBytes + len(report.Resources[i].Message) + len(report.Resources[i].Object)
		}
	}
	p.Clusters = append(p.Clusters, reports)
	return true
}

func resourcesQuestion(name string, reveal bool) Question[contract.ResourcesQuery, resourcesPage, contract.Resources] {
	part := func(f fold.View, query contract.ResourcesQuery) (resourcesPage, error) {
		return resourceFilter{query, reveal}.page(f)
	}
	return Question[contract.ResourcesQuery, resourcesPage, contract.Resources]{name, part, mergeResources}
}

type resourceFilter struct {
	contract.ResourcesQuery
	reveal bool
}

func (q resourceFilter) page(f fold.View) (page resourcesPage, err error) {
	selector, errSelector := parseSelector(q.Selector)
	limit, errLimit := limitOf(q.Limit)
	after, errContinue := readContinue(q.Continue)
	if err := errors.Join(errSelector, errLimit, errContinue); err != nil {
		return page, err
	}
	for _, c := range f.Clusters.Sorted() {
		named := fits(q.Cluster, c.Key.Name) && fits(q.ClusterNamespace, c.Key.Namespace)
		if !named || c.Key.Compare(after) <= 0 || !selector.Matches(labels.Set(c.Object.Labels)) {
			continue
		}
		if reports := q.reports(f, c); reports != nil && !page.add(reports, limit) {
			break
		}
	}
	return page, nil
}

func fits(asked, has string) bool { return asked == "" || asked == has }

func (q resourceFilter) reports(f fold.View, c *fold.Cluster) (reports []contract.CheckedResources) {
	for _, check := range c.HealthChecks() {
		if !fits(q.HealthCheck, check.Name) {
			continue
		}
		answer := f.Answer(c, check)
		report := contract.CheckedResources{Cluster: c.Key, HealthCheck: check.Name, Unknown: answer.Unknown}
		if answer.Finding != nil {
			report.Time = answer.Since
			q.addEntries(&report, answer.Finding)
		}
		if report.Unknown != "" || report.Resources != nil {
			reports = append(reports, report)
		}
	}
	return reports
}

func (q resourceFilter) addEntries(report *contract.CheckedResources, finding *wire.Finding) {
	for i := range finding.Objects {
		found := &finding.Objects[i]
		if !q.passes(found) {
			continue
		}
		entry := contract.CheckedResource{
			APIVersion: found.APIVersion, Kind: found.Kind, Namespace: found.Namespace, Name: found.Name, Status: found.Health, Message: found.Message,
		}
		if q.Full {
			entry.Object = found.Object
		}
		if finding.Confidential && !q.reveal && (entry.Message != "" || entry.Object != nil) {
			entry.Message, entry.Object = "", nil
			report.Withheld++
		}
		report.Resources = append(report.Resources, entry)
	}
}

func (q resourceFilter) passes(found *wire.Found) bool {
	if q.Failing && found.Health == api.StatusHealthy {
		return false
	}
	group, _, hasGroup := strings.Cut(found.APIVersion, "/")
	if !hasGroup {
		group = contract.CoreGroup
	}
	return strings.EqualFold(cmp.Or(q.Group, group), group) && strings.EqualFold(cmp.Or(q.Kind, found.Kind), found.Kind) && fits(q.Namespace, found.Namespace)
}

// mergeResources ends its page no later than any part has: each part's clusters alone would fill it.
func mergeResources(query contract.ResourcesQuery, b basis, parts []resourcesPage) contract.Resources {
	var clusters [][]contract.CheckedResources
	var page resourcesPage
	for _, part := range parts {
		clusters, page.More = append(clusters, part.Clusters...), page.More || part.More
	}
	slices.SortFunc(clusters, func(a, b []contract.CheckedResources) int { return a[0].Cluster.Compare(b[0].Cluster) })
	limit, _ := limitOf(query.Limit) // The parts have checked it.
	for _, reports := range clusters {
		if !page.add(reports, limit) {
			break
		}
	}
	answer := contract.Resources{Position: b.position, Items: append([]contract.CheckedResources{}, slices.Concat(page.Clusters...)...)}
	if page.More {
		answer.Continue = continueAfter(answer.Items[len(answer.Items)-1].Cluster)
	}
	return answer
}
