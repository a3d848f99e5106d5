package document

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/tenderfleet/tender/internal/limits"
)

// parserBytes is the cost of setting a parser up, counted in bytes of text.
const parserBytes = 256

// collector gathers the objects of one file and unpacks the lists that hold them.
type collector struct {
	converter

	file      string
	documents []Document
	// embedded adds up the size of the strings that were read as manifests.
	embedded int
}

// itemType is what the items of a list such as ConfigMapList are, unless they say so themselves.
type itemType struct{ apiVersion, kind string }

func (c *collector) addText(text string) error {
	roots, err := parse(text, &c.values)
	if err != nil {
		return err
	}
	for _, root := range roots {
		if err := c.add(root, itemType{}); err != nil {
			return err
		}
	}
	return nil
}

func (c *collector) add(node *yaml.Node, implied itemType) error {
	if err := c.enter(node); err != nil {
		return err
	}
	defer c.leave(node)
	if node.Kind == yaml.AliasNode {
		return c.add(node.Alias, implied)
	}
	if c.openAliases > 0 {
		c.aliasBytes += len(node.Content) // Each look for a list's items reads all the keys.
	}
	if items, itemsAre, isList := listItems(node); isList {
		return c.add(items, itemsAre)
	}
	if node.Kind != yaml.SequenceNode {
		return c.addObject(node, implied)
	}
	for _, item := range node.Content {
		var err error
		if item.Kind == yaml.ScalarNode && item.Style != 0 {
			err = c.addEmbedded(item)
		} else {
			err = c.add(item, implied)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *collector) addObject(node *yaml.Node, implied itemType) error {
	c.duplicates = nil
	value, err := c.convert(node)
	if err != nil || value == nil {
		return err
	}
	content, isMap := value.(map[string]any)
	if !isMap {
		return &lineError{node.Line, "expected an object with apiVersion and kind, found " + Describe(value)}
	}
	if len(content) == 0 {
		return nil
	}
	if implied.kind != "" && content["kind"] == nil && content["apiVersion"] == nil {
		content["apiVersion"], content["kind"] = implied.apiVersion, implied.kind
	}
	origin := Origin{File: c.file, Index: len(c.documents) + 1, Line: node.Line}
	c.documents = append(c.documents, Document{Origin: origin, Content: content, Duplicates: c.duplicates})
	return nil
}

// addEmbedded reads the manifests in a string, and counts their lines as those of the file around them.
func (c *collector) addEmbedded(node *yaml.Node) error {
	place := func(line *int) {
		if node.Style&yaml.LiteralStyle == 0 {
			*line = 0
		}
		*line += node.Line
	}
	// Strings within strings, and aliases of them, are parsed again each time.
	c.embedded += len(node.Value) + parserBytes
	if c.embedded > limits.FileBytes {
		return &lineError{node.Line, fmt.Sprintf("the manifests within strings come to more than %d MiB", limits.FileBytes>>20)}
	}
	first := len(c.documents)
	err := c.addText(node.Value)
	if located, ok := errors.AsType[*lineError](err); ok {
		place(&located.line)
	}
	for i := first; i < len(c.documents); i++ {
		place(&c.documents[i].Origin.Line)
		for j := range c.documents[i].Duplicates {
			place(&c.documents[i].Duplicates[j].Line)
		}
	}
	return err
}

// listItems recognises List and SomethingList. A custom resource whose kind ends in List has a name; a list has none.
func listItems(node *yaml.Node) (items *yaml.Node, implied itemType, isList bool) {
	kind, isList := strings.CutSuffix(lookup(node, "kind").Value, "List")
	items = lookup(node, "items")
	if !isList || items.IsZero() || kind != "" && !lookup(lookup(node, "metadata"), "name").IsZero() {
		return nil, itemType{}, false
	}
	return items, itemType{apiVersion: lookup(node, "apiVersion").Value, kind: kind}, true
}

// lookup returns the value of a key in a map, or a zero node.
func lookup(node *yaml.Node, key string) *yaml.Node {
	found := &yaml.Node{}
	if node.Kind == yaml.MappingNode {
		for pair := range slices.Chunk(node.Content, 2) {
			if pair[0].Value == key {
				found = pair[1]
			}
		}
	}
	return found
}
