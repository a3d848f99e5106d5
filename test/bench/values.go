package main

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/test/sandbox"
)

// editedRelease is in the middle of its profile's list.
const editedRelease = "service-13"

// valuesSection installs the releases once for each contender, and then gives one of them a new image in each round.
func (b *bench) valuesSection(chart sandbox.Chart, repository string) section {
	w := workload{name: "new values for one release", baselines: []baseline{{name: "Helm's SDK", limit: 2}}}
	return comparing(w, func(ctx context.Context, w workload, runs int) (comparison, error) {
		result := comparison{workload: w, bare: make([][]sample, 1)}
		bareName, helms, err := b.installBare(ctx, chart)
		if err != nil {
			return result, err
		}
		name, err := b.newTrial(ctx)
		if err != nil {
			return result, err
		}
		tender, err := b.startTender(ctx, name, b.box.Clusters)
		if err != nil {
			return result, err
		}
		defer tender.Kill()
		documents := func(values string) []string {
			var entries []string
			for _, release := range releaseNames() {
				entries = append(entries, helmChart(repository, chart.Metadata, name, release, map[string]string{editedRelease: values}[release]))
			}
			return []string{helmProfile("services", entries...)}
		}
		if _, _, err := b.deploy(ctx, tender, documents("")); err != nil {
			return result, err
		}
		strays := 0
		for round := range runs + 1 {
			image := fmt.Sprint("registry.example/service:2.", round)
			bare, err := b.upgradeBare(ctx, bareName, helms, image)
			if err != nil {
				return result, err
			}
			began, cost, err := b.deploy(ctx, tender, documents("image: "+image))
			if err != nil {
				return result, err
			}
			requests, err := b.audit(name, began, &cost)
			if err == nil {
				err = b.checkImage(ctx, name, image)
			}
			if err != nil {
				return result, err
			}
			strays += len(requests.Where(mayConcernOthers))
			if round > 0 {
				result.bare[0], result.tender = append(result.bare[0], bare), append(result.tender, cost)
			}
		}
		result.found = []figure{{"Requests about any other release, in all runs", float64(strays), 0}}
		return result, nil
	})
}

func (b *bench) installBare(ctx context.Context, chart sandbox.Chart) (name string, helms []*bareHelm, err error) {
	if name, err = b.newTrial(ctx); err != nil {
		return name, nil, err
	}
	var jobs []job
	for _, cluster := range b.box.Clusters {
		helm, err := newBareHelm(cluster, name, chart)
		if err != nil {
			return name, nil, err
		}
		helms, jobs = append(helms, helm), append(jobs, func(context.Context) error { return helm.installAll([][]string{releaseNames()}) })
	}
	_, _, err = b.timeJobs(ctx, jobs)
	return name, helms, err
}

func (b *bench) upgradeBare(ctx context.Context, name string, helms []*bareHelm, image string) (sample, error) {
	var jobs []job
	for _, helm := range helms {
		jobs = append(jobs, func(context.Context) error { return helm.upgrade(editedRelease, map[string]any{"image": image}) })
	}
	began, cost, err := b.timeJobs(ctx, jobs)
	if err == nil {
		_, err = b.audit(name, began, &cost)
	}
	if err == nil {
		err = b.checkImage(ctx, name, image)
	}
	return cost, err
}

func (b *bench) checkImage(ctx context.Context, namespace, image string) error {
	for _, cluster := range b.box.Clusters {
		deployment, err := cluster.Client.AppsV1().Deployments(namespace).Get(ctx, editedRelease, metav1.GetOptions{})
		if err != nil {
			return err
		}
		if got := deployment.Spec.Template.Spec.Containers[0].Image; got != image {
			return fmt.Errorf("%s has the image %s, not %s", cluster.Name, got, image)
		}
	}
	return nil
}

// mayConcernOthers is true of all but discovery, probes, and requests that name the edited release or its records.
func mayConcernOthers(r sandbox.Request) bool {
	_, rawQuery, _ := strings.Cut(r.URI, "?")
	query, _ := url.ParseQuery(rawQuery)
	switch {
	case r.Resource == "", r.Resource == "namespaces" && r.Name == metav1.NamespaceSystem:
		return false
	case r.Name != "":
		return r.Name != editedRelease && !strings.HasPrefix(r.Name, "sh.helm.release.v1."+editedRelease+".")
	}
	return r.Resource != "secrets" || !slices.Contains(strings.Split(query.Get("labelSelector"), ","), "name="+editedRelease)
}
