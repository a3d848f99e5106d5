package document

import (
	"fmt"
	"io"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/tenderfleet/tender/internal/limits"
)

func boundedText(data []byte) (string, error) {
	if len(data) > limits.FileBytes {
		return "", fmt.Errorf("is larger than the limit of %d MiB", limits.FileBytes>>20)
	}
	return Text(data)
}

var tooDeep = fmt.Sprintf("nested more than %d levels deep", limits.FileDepth)

// tally counts the values of a file. Two bytes of text can make a value that takes a hundred times as much memory.
type tally int

func (t tally) exceeded() bool { return t > limits.FileValues }

func (t *tally) add(values, line int) error {
	*t += tally(values)
	if t.exceeded() {
		return &lineError{line, fmt.Sprintf("has more than the limit of %d keys and values; split the file", limits.FileValues)}
	}
	return nil
}

func countNodes(node *yaml.Node) int {
	count := 1
	for _, child := range node.Content {
		count += countNodes(child)
	}
	return count
}

// feed gives the YAML parser its text. The parser cannot be stopped within a document in any other way, so until one
// ends its values are estimated from its punctuation.
type feed struct {
	text    string
	given   int
	values  tally
	refusal error
}

// valuesAt is the most values that a character can begin. A comma or ? in a map brings a key and its null.
var valuesAt = [256]uint8{':': 2, ',': 2, '?': 2, '{': 2, '[': 1, '-': 1}

func (f *feed) Read(buffer []byte) (int, error) {
	if f.given == len(f.text) {
		return 0, io.EOF
	}
	n, values := copy(buffer, f.text[f.given:]), 0
	for _, character := range buffer[:n] {
		values += int(valuesAt[character])
	}
	f.given += n
	if (f.values + tally(values)).exceeded() {
		f.refusal = f.values.add(values, 1+strings.Count(f.text[:f.given], "\n"))
		return 0, f.refusal
	}
	f.values += tally(values)
	return n, nil
}
