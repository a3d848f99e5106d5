package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/tenderfleet/tender/internal/admission"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/planner"
)

const (
	// defaultKubeVersion is the one that Tender is tested against.
	defaultKubeVersion = "v1.34.0"
	// describedName is that of a cluster which only its labels describe.
	describedName = "example"
)

// renderInput is the fleet that the files and the flags of `tender render` describe, and what is to be shown of it.
type renderInput struct {
	*renderFlags
	report *renderReport
	fleet  planner.OfflineFleet
	// clusters are those to render, and shown the profiles to show. That is nil for all.
	clusters []api.Key
	shown    []api.Key
}

func newRenderInput(flags *renderFlags, admitted []admission.Admitted, report *renderReport) (*renderInput, error) {
	in := &renderInput{renderFlags: flags, report: report, fleet: planner.OfflineFleet{
		Versions: map[api.Key]string{}, Folders: map[api.Key]planner.Folder{}, FetchTimeout: flags.timeout,
	}}
	for _, each := range admitted {
		in.fleet.Objects = append(in.fleet.Objects, each.Object)
	}
	for _, step := range []func() error{in.chooseClusters, in.setVersions, in.chooseProfiles, in.findFolders} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	return in, nil
}

func (in *renderInput) keys(kinds ...api.Kind) (keys []api.Key) {
	for _, object := range in.fleet.Objects {
		if key := api.KeyOf(object); slices.Contains(kinds, key.Kind) {
			keys = append(keys, key)
		}
	}
	slices.SortFunc(keys, api.Key.Compare)
	return keys
}

func (in *renderInput) object(key api.Key) api.Object {
	for _, object := range in.fleet.Objects {
		if api.KeyOf(object) == key {
			return object
		}
	}
	return nil
}

// find looks an argument up in the files. If they lack it, it returns the key that a new object of the noun's first kind would have.
func (in *renderInput) find(n noun, argument string) (key api.Key, found bool, err error) {
	readings := n.parse(argument)
	if readings == nil {
		return key, false, fmt.Errorf("%q names no %s; write NAME or NAMESPACE/NAME", argument, n.word)
	}
	named := slices.DeleteFunc(in.keys(n.kinds...), func(key api.Key) bool { return key.Name != readings[0].Name })
	switch keys := choose(readings, string(in.files.namespace), named); len(keys) {
	case 0:
		key = readings[0]
		key.Kind, key.Namespace = cmp.Or(key.Kind, n.kinds[0]), cmp.Or(key.Namespace, in.files.namespace.name())
		return key, false, nil
	case 1:
		return keys[0], true, nil
	default:
		return key, false, fmt.Errorf("%q names more than one %s; write one of %s", argument, n.word, fullNames(keys))
	}
}

// selectsClusters reports whether the flags leave any cluster of the files out.
func (in *renderInput) selectsClusters() bool {
	return len(in.clusterNames)+len(in.labels) > 0
}

func (in *renderInput) chooseClusters() error {
	all, names := in.keys(aCluster.kinds...), in.clusterNames
	switch {
	case !in.selectsClusters() && len(all) == 0:
		return errors.New("the files have no cluster; describe one, as with --cluster prod --label env=prod")
	case !in.selectsClusters():
		in.clusters = all
	case len(names) == 0:
		name := describedName
		for slices.ContainsFunc(all, func(key api.Key) bool { return key.Name == name }) {
			name += "-2"
		}
		in.report.warn(remark{message: "the cluster is taken to be named " + name + "; name it with --cluster"})
		names = []string{name}
	}
	for _, name := range names {
		key, found, err := in.find(aCluster, name)
		if err != nil {
			return err
		}
		if !found && len(in.labels) == 0 {
			return fmt.Errorf("the files have no cluster %q%s; to describe one, give its labels with --label", name, butThey(all))
		}
		if !found {
			in.fleet.Objects = append(in.fleet.Objects, &api.Cluster{
				TypeMeta: key.Kind.TypeMeta(), ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name},
			})
		}
		if err := in.label(in.object(key).(*api.Cluster)); err != nil {
			return err
		}
		in.clusters = append(in.clusters, key)
	}
	return nil
}

func butThey(keys []api.Key) string {
	if len(keys) == 0 {
		return ""
	}
	return ", but " + displayNames(keys, len(keys), 5)
}

func (in *renderInput) label(cluster *api.Cluster) error {
	for _, label := range in.labels {
		key, value, ok := strings.Cut(label, "=")
		if !ok {
			return fmt.Errorf("--label %q is not KEY=VALUE", label)
		}
		metav1.SetMetaDataLabel(&cluster.ObjectMeta, key, value)
	}
	return listProblems(admitObject(cluster))
}

func (in *renderInput) setVersions() error {
	for _, object := range in.fleet.Objects {
		key := api.KeyOf(object)
		if !key.Kind.IsCluster() {
			continue
		}
		written := cmp.Or(in.kubeVersion, object.GetLabels()[api.LabelKubernetesVersion])
		if written == "" && slices.Contains(in.clusters, key) {
			in.report.warn(remark{message: "Kubernetes is taken to be " + defaultKubeVersion + "; say which it is with --kube-version"}, key)
		}
		written = "v" + strings.TrimPrefix(cmp.Or(written, defaultKubeVersion), "v")
		parsed, err := version.ParseGeneric(written)
		if err != nil || parsed.Major() != 1 {
			return fmt.Errorf("cluster %s: %q is not a version of Kubernetes, such as 1.33 or v1.33.4", displayName(key), strings.TrimPrefix(written, "v"))
		}
		if len(parsed.Components()) == 2 {
			written = fmt.Sprintf("v%d.%d.0", parsed.Major(), parsed.Minor())
		}
		in.fleet.Versions[key] = written
	}
	return nil
}

var aShownProfile = noun{"profile", []api.Kind{api.KindClusterProfile, api.KindProfile, api.KindClusterPromotion}}

func (in *renderInput) chooseProfiles() error {
	for _, name := range in.profiles {
		key, found, err := in.find(aShownProfile, name)
		if err != nil {
			return err
		}
		if !found {
			return fmt.Errorf("the files have no profile %q%s", name, butThey(in.keys(aShownProfile.kinds...)))
		}
		in.shown = append(in.shown, key)
		if promotion, is := in.object(key).(*api.ClusterPromotion); is {
			for _, stage := range promotion.Spec.Stages {
				in.shown = append(in.shown, api.StageProfile(promotion.Name, stage.Name))
			}
		}
	}
	return nil
}

func (in *renderInput) shows(profile api.Key) bool {
	return in.shown == nil || slices.Contains(in.shown, profile)
}
