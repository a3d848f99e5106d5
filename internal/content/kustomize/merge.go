package kustomize

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"sigs.k8s.io/kustomize/api/filters/patchstrategicmerge"
	"sigs.k8s.io/kustomize/kyaml/yaml"
)

// Merge applies a strategic merge patch as Kustomize does. It returns a new object, or nil if the patch deletes it.
func Merge(object, patch map[string]any) (map[string]any, error) {
	defer shareSchema()()
	merged, err := merge(object, patch)
	if err != nil {
		// The library's words quote both sides.
		return nil, errors.New("it does not fit the object: a map, a list and a plain value cannot be merged with each other, " +
			"items of a list need their key, and $patch must be delete, replace or merge")
	}
	return merged, nil
}

func merge(object, patch map[string]any) (merged map[string]any, err error) {
	defer recovered(&err)
	results, err := patchstrategicmerge.Filter{Patch: yaml.NewRNode(toNode(patch))}.Filter([]*yaml.RNode{yaml.NewRNode(toNode(object))})
	if err != nil || len(results) == 0 || results[0].IsNilOrEmpty() {
		return nil, err
	}
	merged, _ = fromNode(results[0].YNode()).(map[string]any)
	return merged, nil
}

// toNode and fromNode go through no text, in which a string could be taken for something else.
func toNode(value any) *yaml.Node {
	scalar := func(tag string) *yaml.Node {
		return &yaml.Node{Kind: yaml.ScalarNode, Tag: tag, Value: fmt.Sprint(value)}
	}
	switch v := value.(type) {
	case map[string]any:
		node := &yaml.Node{Kind: yaml.MappingNode, Tag: yaml.NodeTagMap}
		for _, key := range slices.Sorted(maps.Keys(v)) {
			node.Content = append(node.Content, toNode(key), toNode(v[key]))
		}
		return node
	case []any:
		node := &yaml.Node{Kind: yaml.SequenceNode, Tag: yaml.NodeTagSeq}
		for _, item := range v {
			node.Content = append(node.Content, toNode(item))
		}
		return node
	case nil:
		return &yaml.Node{Kind: yaml.ScalarNode, Tag: yaml.NodeTagNull, Value: "null"}
	case bool:
		return scalar(yaml.NodeTagBool)
	case int64:
		return scalar(yaml.NodeTagInt)
	case float64:
		return scalar(yaml.NodeTagFloat)
	}
	return scalar(yaml.NodeTagString)
}

func fromNode(node *yaml.Node) any {
	switch {
	case node.Kind == yaml.MappingNode:
		fields := make(map[string]any, len(node.Content)/2)
		for pair := range slices.Chunk(node.Content, 2) {
			fields[pair[0].Value] = fromNode(pair[1])
		}
		return fields
	case node.Kind == yaml.SequenceNode:
		items := make([]any, len(node.Content))
		for i, item := range node.Content {
			items[i] = fromNode(item)
		}
		return items
	case node.Tag == yaml.NodeTagNull:
		return nil
	case node.Tag == yaml.NodeTagBool:
		return node.Value == "true"
	case node.Tag == yaml.NodeTagInt:
		number, _ := strconv.ParseInt(node.Value, 10, 64) // toNode wrote it.
		return number
	case node.Tag == yaml.NodeTagFloat:
		number, _ := strconv.ParseFloat(node.Value, 64)
		return number
	}
	return node.Value
}
