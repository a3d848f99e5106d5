package cli

import (
	"bytes"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/tenderfleet/tender/cmd/tender/internal/outdir"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/deployer"
)

// encodeUnit heads each object with where it comes from. A unit with no object is a document of comments, so that a diff
// tells a failure from a removal.
func encodeUnit(cluster api.Key, unit deployer.RenderedUnit) renderedUnit {
	var head, text bytes.Buffer
	fmt.Fprintf(&head, "---\n# Cluster %s, %s, %s\n", displayName(cluster), oneLine(unit.Profile.String()), oneLine(unit.ID.String()))
	for _, object := range unit.Objects {
		encoded, err := yaml.Marshal(object.Content)
		if err != nil {
			unit.Failure = "an object cannot be written as YAML"
			continue
		}
		text.Write(head.Bytes())
		switch {
		case object.Hook:
			text.WriteString("# A hook, which is no object of the release\n")
		case object.FolderCRD:
			text.WriteString("# From the chart's crds folder\n")
		}
		text.Write(encoded)
	}
	switch {
	case unit.Failure != "":
		fmt.Fprintf(&text, "%s# Fails: %s\n", &head, oneLine(unit.Failure))
	case len(unit.Objects) == 0:
		fmt.Fprintf(&text, "%s# No objects\n", &head)
	}
	unit.Objects = nil
	return renderedUnit{unit, text.Bytes()}
}

func printRendered(w io.Writer, clusters []renderedCluster) error {
	for _, cluster := range clusters {
		for _, unit := range cluster.units {
			if _, err := w.Write(unit.text); err != nil {
				return err
			}
		}
	}
	return nil
}

// writeRendered writes CLUSTER/PROFILE/UNIT.yaml. Of an earlier run's files it deletes those that the flags do not leave out.
func writeRendered(folder string, input *renderInput, clusters []renderedCluster) error {
	files := map[string][]byte{}
	for _, cluster := range clusters {
		names, times := make([]string, len(cluster.units)), map[string]int{}
		for i, unit := range cluster.units {
			names[i] = path.Join(clusterFolder(cluster.key), profileFolder(unit.Profile), outdir.Name(unit.ID.String()))
			times[names[i]]++
		}
		for i, unit := range cluster.units {
			if times[names[i]] > 1 {
				names[i] = outdir.Unique(names[i], unit.ID.String())
			}
			files[names[i]+".yaml"] = unit.text
		}
		if len(cluster.units) == 0 && input.shown == nil {
			files[path.Join(clusterFolder(cluster.key), "_nothing.yaml")] = []byte("# The cluster gets nothing.\n")
		}
	}
	return outdir.Write(folder, files, func(name string) bool {
		ofCluster, rest, _ := strings.Cut(name, "/")
		ofProfile, _, _ := strings.Cut(rest, "/")
		coversCluster := !input.selectsClusters() || slices.ContainsFunc(input.clusters, func(key api.Key) bool { return clusterFolder(key) == ofCluster })
		coversProfile := input.shown == nil || slices.ContainsFunc(input.shown, func(key api.Key) bool { return profileFolder(key) == ofProfile })
		return coversCluster && coversProfile
	})
}

// clusterFolder and profileFolder give each key a name of its own, since no name or namespace has an underscore.
func clusterFolder(key api.Key) string {
	switch {
	case key.Kind == api.KindCAPICluster:
		return outdir.Name("capi/" + key.Path())
	case key.Namespace == metav1.NamespaceDefault:
		return outdir.Name(key.Name)
	}
	return outdir.Name(key.Path())
}

func profileFolder(key api.Key) string { return outdir.Name(key.Path()) }
