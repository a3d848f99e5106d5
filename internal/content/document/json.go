package document

import (
	"encoding/json"
	"errors"
	"io"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/tenderfleet/tender/internal/limits"
)

// parseJSON reads JSON values that follow one another. The YAML parser cannot stand in for it: it knows neither
// such streams nor surrogate pairs.
func parseJSON(text string, values *tally) ([]*yaml.Node, error) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	var stream yaml.Node
	open := []*yaml.Node{&stream}
	line, counted := 1, 0
	for {
		token, err := decoder.Token()
		offset := int(decoder.InputOffset())
		line += strings.Count(text[counted:offset], "\n")
		counted = offset
		switch ended := errors.Is(err, io.EOF); {
		case ended && len(open) == 1:
			return stream.Content, nil
		case ended, errors.Is(err, io.ErrUnexpectedEOF):
			return nil, &lineError{line, "invalid JSON: the text ends before the value does"}
		case err != nil:
			return nil, &lineError{line, "invalid JSON: check the commas, quotes and brackets"}
		case token == json.Delim('}'), token == json.Delim(']'):
			open = open[:len(open)-1]
			continue
		}
		if err := values.add(1, line); err != nil {
			return nil, err
		}
		if len(open) > limits.FileDepth {
			return nil, &lineError{line, tooDeep}
		}
		node := jsonNode(token)
		node.Line = line
		parent := open[len(open)-1]
		parent.Content = append(parent.Content, node)
		if node.Kind != yaml.ScalarNode {
			open = append(open, node)
		}
	}
}

func jsonNode(token json.Token) *yaml.Node {
	switch token := token.(type) {
	case json.Delim:
		if token == '{' {
			return &yaml.Node{Kind: yaml.MappingNode}
		}
		return &yaml.Node{Kind: yaml.SequenceNode}
	case string:
		return &yaml.Node{Kind: yaml.ScalarNode, Style: yaml.DoubleQuotedStyle, Value: token}
	case json.Number:
		return &yaml.Node{Kind: yaml.ScalarNode, Value: token.String()}
	case bool:
		return &yaml.Node{Kind: yaml.ScalarNode, Value: strconv.FormatBool(token)}
	}
	return &yaml.Node{Kind: yaml.ScalarNode, Value: "null"}
}
