package source

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/tenderfleet/tender/internal/limits"
)

// indexPiece is about how much YAML is parsed at once. Its tree takes some twenty times that.
const indexPiece = 64 << 10

var errNoIndex = errors.New("not the index of a chart repository")

// index holds, by chart, the little of a repository's index that finding a chart needs.
type index map[string][]indexEntry

type indexEntry struct {
	Version string   `json:"version" yaml:"version"`
	URLs    []string `json:"urls" yaml:"urls"`
}

func (x index) versions(name string) ([]string, error) {
	entries := x[name]
	if len(entries) == 0 {
		return nil, fmt.Errorf("%w: the index lists no chart of this name", ErrNotFound)
	}
	versions := make([]string, len(entries))
	for i, entry := range entries {
		versions[i] = entry.Version
	}
	return versions, nil
}

func (x index) find(name, wanted string) (indexEntry, error) {
	versions, err := x.versions(name)
	if err != nil {
		return indexEntry{}, err
	}
	version, err := pickVersion(wanted, versions)
	if err != nil {
		return indexEntry{}, err
	}
	return x[name][slices.Index(versions, version)], nil
}

func parseIndex(data []byte) (index, error) {
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	var whole struct {
		APIVersion string `json:"apiVersion" yaml:"apiVersion"`
		Entries    index  `json:"entries" yaml:"entries"`
	}
	if json.Unmarshal(data, &whole) != nil {
		if x, ok := parseInPieces(data); ok {
			return x, nil
		}
		if len(data) > limits.WholeIndexBytes {
			return nil, fmt.Errorf("%w, or in a layout that is read only up to %d MiB", errNoIndex, limits.WholeIndexBytes>>20)
		}
		// The parser's words may quote the page, which is not known to be public.
		if yaml.Unmarshal(data, &whole) != nil {
			return nil, errNoIndex
		}
	}
	if whole.APIVersion == "" && whole.Entries == nil {
		return nil, errNoIndex
	}
	return whole.Entries, nil
}

// parseInPieces cuts the block under "entries:" where a chart or one of its versions begins, and parses each piece
// alone. It gives up on a piece that needs another, as with anchors, and on any layout but block style.
func parseInPieces(data []byte) (index, bool) {
	p := pieces{index: index{}, chartIndent: -1}
	inside := false
	for line := range bytes.Lines(data) {
		text := bytes.TrimSpace(line)
		indent := len(line) - len(bytes.TrimLeft(line, " "))
		switch {
		case !inside:
			inside = indent == 0 && string(text) == "entries:"
		case len(text) == 0, text[0] == '#':
			p.piece = append(p.piece, line...)
		case indent == 0:
			return p.index, p.flush()
		case !p.add(line, indent, text[0] == '-' && (len(text) == 1 || text[1] == ' ')):
			return nil, false
		}
	}
	return p.index, inside && p.flush()
}

type pieces struct {
	index index
	piece []byte
	// heading is the line that names the current chart.
	heading                 []byte
	chartIndent, itemIndent int
}

func (p *pieces) add(line []byte, indent int, isItem bool) bool {
	if p.chartIndent < 0 {
		p.chartIndent = indent
	}
	switch {
	case indent < p.chartIndent:
		return false
	case indent == p.chartIndent && !isItem:
		if !p.flush() {
			return false
		}
		p.heading, p.itemIndent = line, -1
	case isItem && p.itemIndent < 0:
		p.itemIndent = indent
	case isItem && indent == p.itemIndent && len(p.piece) > indexPiece:
		if !p.flush() {
			return false
		}
		p.piece = append(p.piece, p.heading...)
	}
	p.piece = append(p.piece, line...)
	return true
}

func (p *pieces) flush() bool {
	var parsed index
	if len(p.piece) > limits.WholeIndexBytes || yaml.Unmarshal(p.piece, &parsed) != nil {
		return false
	}
	for name, entries := range parsed {
		p.index[name] = append(p.index[name], entries...)
	}
	p.piece = p.piece[:0]
	return true
}
