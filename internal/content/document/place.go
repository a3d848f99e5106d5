package document

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Locate splits an error of this package into its line and what is wrong there. An error with no line is given whole.
func Locate(err error) (line int, problem string) {
	if located, ok := errors.AsType[*lineError](err); ok {
		return located.line, located.problem
	}
	return 0, err.Error()
}

// FieldLine returns the line of a field, such as spec.helmCharts[0].values, in the object that begins on a line of a file.
// For a field that is not written it is the line of the nearest field around it, or else the object's.
func FieldLine(data []byte, objectLine int, field string) int {
	text, err := boundedText(data)
	if err != nil || field == "" {
		return objectLine
	}
	roots, _ := parse(text, new(tally)) // With no roots, the object's line will do.
	line, node := objectLine, mapAt(roots, objectLine)
	for node != nil && field != "" {
		var start *yaml.Node
		if start, node, field = enterField(node, field); start != nil {
			line = start.Line
		}
	}
	return line
}

// mapAt finds the outermost map that begins on a line.
func mapAt(nodes []*yaml.Node, line int) *yaml.Node {
	for _, node := range nodes {
		if node.Kind == yaml.MappingNode && node.Line == line {
			return node
		}
		if found := mapAt(node.Content, line); found != nil {
			return found
		}
	}
	return nil
}

// enterField takes the first step of a path. It returns the key or item that the step names, its value, and the other steps.
func enterField(node *yaml.Node, path string) (start, value *yaml.Node, rest string) {
	var step string
	if inBrackets, is := strings.CutPrefix(path, "["); is {
		step, rest, _ = strings.Cut(inBrackets, "]")
	} else {
		end := strings.IndexAny(path+".", ".[")
		step, rest = path[:end], path[end:]
	}
	rest = strings.TrimPrefix(rest, ".")
	if index, err := strconv.Atoi(step); err == nil && node.Kind == yaml.SequenceNode && index >= 0 && index < len(node.Content) {
		return node.Content[index], node.Content[index], rest
	}
	if node.Kind == yaml.MappingNode {
		for pair := range slices.Chunk(node.Content, 2) {
			if pair[0].Value == step {
				start, value = pair[0], pair[1]
			}
		}
	}
	return start, value, rest
}
