package document

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/tenderfleet/tender/internal/limits"
)

const (
	// nodeBytes is what a value weighs besides its text.
	nodeBytes = 128
	// Each duplicate has a path of its own, so one long key could otherwise be copied without end.
	mostDuplicates = 20
	longestStep    = 253
)

// converter turns parsed nodes into JSON values.
type converter struct {
	values      tally
	depth       int
	openAliases int
	aliasBytes  int
	path        []step
	duplicates  []Duplicate
}

// step leads into a map by its key or, with an index of 0 or more, into a list.
type step struct {
	key   string
	index int
}

// enter accounts for a node. Unless it fails, leave must follow.
func (c *converter) enter(node *yaml.Node) error {
	if c.openAliases > 0 {
		c.aliasBytes += nodeBytes + len(node.Value)
	}
	switch {
	case c.depth >= limits.FileDepth:
		return &lineError{node.Line, tooDeep + ", or an anchor contains itself"}
	case c.aliasBytes > limits.AliasBytes:
		return &lineError{node.Line, fmt.Sprintf("aliases expand to more than %d MiB", limits.AliasBytes>>20)}
	case node.Kind == yaml.AliasNode:
		c.openAliases++
	}
	c.depth++
	return nil
}

func (c *converter) leave(node *yaml.Node) {
	c.depth--
	if node.Kind == yaml.AliasNode {
		c.openAliases--
	}
}

func (c *converter) convert(node *yaml.Node) (any, error) {
	if err := c.enter(node); err != nil {
		return nil, err
	}
	defer c.leave(node)
	switch node.Kind {
	case yaml.AliasNode:
		return c.convert(node.Alias)
	case yaml.MappingNode:
		return c.mapping(node)
	case yaml.SequenceNode:
		return c.sequence(node)
	default:
		return scalar(node)
	}
}

func (c *converter) child(at step, node *yaml.Node) (any, error) {
	c.path = append(c.path, at)
	value, err := c.convert(node)
	c.path = c.path[:len(c.path)-1]
	return value, err
}

func (c *converter) sequence(node *yaml.Node) ([]any, error) {
	items := make([]any, len(node.Content))
	for i, item := range node.Content {
		var err error
		if items[i], err = c.child(step{index: i}, item); err != nil {
			return nil, err
		}
	}
	return items, nil
}

func (c *converter) mapping(node *yaml.Node) (map[string]any, error) {
	fields := make(map[string]any, len(node.Content)/2)
	// Writing a key that a merge brought in is an override, not a duplicate.
	var inherited map[string]bool
	for pair := range slices.Chunk(node.Content, 2) {
		if pair[0].Tag == "!!merge" {
			merged, err := c.merged(pair[1])
			if err != nil {
				return nil, err
			}
			// Maps that merge each other copy their keys at each level.
			if err := c.values.add(len(merged), pair[0].Line); err != nil {
				return nil, err
			}
			if inherited == nil {
				inherited = make(map[string]bool, len(merged))
			}
			for key := range merged {
				if _, written := fields[key]; !written {
					inherited[key] = true
				}
			}
			// As in kubectl and Helm, a merge replaces the keys above it.
			maps.Copy(fields, merged)
			continue
		}
		key, err := c.key(pair[0])
		if err != nil {
			return nil, err
		}
		if _, seen := fields[key]; seen && !inherited[key] && len(c.duplicates) < mostDuplicates {
			c.duplicates = append(c.duplicates, Duplicate{Path: c.pathTo(key), Line: pair[0].Line})
		}
		delete(inherited, key)
		if fields[key], err = c.child(step{key: key, index: -1}, pair[1]); err != nil {
			return nil, err
		}
	}
	return fields, nil
}

// merged returns the keys that << brings in. Of several maps, the first wins.
func (c *converter) merged(node *yaml.Node) (map[string]any, error) {
	value, err := c.convert(node)
	if err != nil {
		return nil, err
	}
	sources, isList := value.([]any)
	if !isList {
		sources = []any{value}
	}
	merged := map[string]any{}
	for _, source := range slices.Backward(sources) {
		fields, isMap := source.(map[string]any)
		if !isMap {
			return nil, &lineError{node.Line, "<< needs a map or a list of maps, found " + Describe(source)}
		}
		maps.Copy(merged, fields)
	}
	return merged, nil
}

func (c *converter) key(node *yaml.Node) (string, error) {
	value, err := c.convert(node)
	if err != nil {
		return "", err
	}
	switch value := value.(type) {
	case string:
		return value, nil
	case bool:
		return strconv.FormatBool(value), nil
	case int64:
		return strconv.FormatInt(value, 10), nil
	case float64:
		return strconv.FormatFloat(value, 'g', -1, 32), nil
	case map[string]any:
		return "", &lineError{node.Line, "a map cannot be a key; quote text that begins with {{, or mark the source as a template"}
	}
	return "", &lineError{node.Line, Describe(value) + " cannot be a key; quote it if it is text"}
}

func (c *converter) pathTo(key string) string {
	var path strings.Builder
	for _, at := range c.path {
		if at.index >= 0 {
			fmt.Fprintf(&path, "[%d]", at.index)
		} else {
			fmt.Fprintf(&path, ".%.*s", longestStep, at.key)
		}
	}
	return strings.TrimPrefix(fmt.Sprintf("%s.%.*s", &path, longestStep, key), ".")
}
