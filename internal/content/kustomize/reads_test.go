package kustomize

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/tenderfleet/tender/internal/content/archive"
)

func TestReadsListsAllThatABuildNeeds(t *testing.T) {
	object := func(name string) string { return "{apiVersion: v1, kind: ConfigMap, metadata: {name: " + name + "}}" }
	tree := map[string]string{
		"app/kustomization.yaml": "\uFEFF" + `
bases: [../base]
resources: [own.yaml]
patches: [{path: patch.yaml}]
patchesStrategicMerge: [merge.yaml]
replacements: [{path: replace.yaml}]
configurations: [names.yaml]
secretGenerator: [{name: s, files: [key=tls.key], envs: [s.env]}]
configMapGenerator: [{name: c, files: [c.txt]}]
generators: ["{apiVersion: builtin, kind: SecretGenerator, metadata: {name: inline}, envs: [inline.env]}"]
transformers: [../plugins]`,
		"app/own.yaml": object("own"), "app/patch.yaml": object("own"), "app/merge.yaml": object("own"), "app/plugged.yaml": object("own"),
		"app/replace.yaml": "{source: {name: own}, targets: [{select: {name: none}}]}", "app/names.yaml": "nameReference: []",
		"app/tls.key": "k", "app/s.env": "A=b", "app/inline.env": "A=b", "app/c.txt": "c",
		"base/Kustomization": "resources: [base.yaml]", "base/base.yaml": object("base"),
		"plugins/kustomization.yml": "resources: [patcher.yaml]",
		"plugins/patcher.yaml":      "{apiVersion: builtin, kind: PatchTransformer, metadata: {name: p}, path: plugged.yaml}",
		"extra/kustomization.yaml":  "{apiVersion: kustomize.config.k8s.io/v1alpha1, kind: Component, resources: [extra.yaml]}",
		"extra/extra.yaml":          object("extra"),
	}
	needed := slices.Sorted(maps.Keys(tree))
	tree["app/unread.yaml"], tree["other/kustomization.yaml"] = object("unread"), "resources: [../app]"

	read := map[string]Input{}
	Reads("/app", []string{"../extra"}, func(in Input) ([]byte, bool) {
		text, found := tree[in.Path]
		if found {
			read[in.Path] = in
		}
		return []byte(text), found
	})
	if got := slices.Sorted(maps.Keys(read)); !slices.Equal(got, needed) {
		t.Fatalf("read %v, want %v", got, needed)
	}
	var files []archive.File
	for path, in := range read {
		files = append(files, archive.File{Path: path, Data: []byte(tree[path])})
		if in.InConfigMap != strings.HasSuffix(path, "c.txt") {
			t.Errorf("%s: InConfigMap is %v", path, in.InConfigMap)
		}
	}
	if objects, err := Build(files, "app", []string{"../extra"}); err != nil || len(objects) != 6 {
		t.Errorf("the files give %d objects, %v", len(objects), err)
	}
}

func TestReadsEndsInACircle(t *testing.T) {
	opened := 0
	Reads("a", nil, func(in Input) ([]byte, bool) {
		opened++
		return []byte("resources: [../a, ../b]"), in.Path == "a/kustomization.yaml" || in.Path == "b/kustomization.yaml"
	})
	if opened > 10 {
		t.Errorf("%d files were opened", opened)
	}
}
