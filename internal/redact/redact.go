// Package redact keeps the values of Secrets out of messages and diffs.
package redact

import (
	"cmp"
	"encoding/base64"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// shortest spares values such as "true" or "1", whose masking would garble every message and hide nothing.
const shortest = 5

// Set is the secret values that one piece of work has seen. The zero value is ready, and safe for concurrent use.
type Set struct {
	mu sync.Mutex
	// values is true for those that are long enough to be masked within a text.
	values map[string]bool
}

// Add takes every string, and every number, in decoded JSON.
func (s *Set) Add(value any) { walk(value, s.add) }

// AddEncoded takes the data of a Secret.
func (s *Set) AddEncoded(data any) {
	walk(data, func(text string) {
		s.add(text)
		if decoded, err := base64.StdEncoding.DecodeString(text); err == nil {
			s.add(string(decoded))
		}
	})
}

func walk(value any, visit func(string)) {
	switch value := value.(type) {
	case string:
		visit(value)
	case int64:
		visit(strconv.FormatInt(value, 10))
	case float64:
		visit(strconv.FormatFloat(value, 'f', -1, 64))
	case map[string]any:
		for _, each := range value {
			walk(each, visit)
		}
	case []any:
		for _, each := range value {
			walk(each, visit)
		}
	}
}

func (s *Set) add(text string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.values == nil {
		s.values = map[string]bool{}
	}
	if len(text) < shortest {
		s.values[text] = false
		return
	}
	s.values[base64.StdEncoding.EncodeToString([]byte(text))] = true
	// YAML indents each line of a value, and errors quote it.
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); len(line) >= shortest {
			quoted := strconv.Quote(line)
			s.values[line], s.values[quoted[1:len(quoted)-1]] = true, true
		}
	}
}

// Empty reports whether no value has been added.
func (s *Set) Empty() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.values) == 0
}

// Mask replaces each secret value in a text.
func (s *Set) Mask(text string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	longestFirst := func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) }
	for _, value := range slices.SortedFunc(maps.Keys(s.values), longestFirst) {
		if s.values[value] {
			text = strings.ReplaceAll(text, value, "***")
		}
	}
	return text
}

// Conceal prepares two states of one document for a diff. Where the new state holds a secret value, the old one held
// one too, which the set does not know; and what only the old state has may be one, if any secret is about.
func (s *Set) Conceal(before, after map[string]any) (old, next map[string]any) {
	s.mu.Lock()
	aboutSecrets := s.values != nil
	s.mu.Unlock()
	if !aboutSecrets {
		return before, after
	}
	old, next = maps.Clone(before), maps.Clone(after)
	for key := range old {
		if _, stays := next[key]; !stays {
			old[key] = "***"
		}
	}
	for key, value := range next {
		was, had := old[key]
		wasMap, _ := was.(map[string]any)
		if isMap, ok := value.(map[string]any); ok && (wasMap != nil || !had) {
			if wasMap, next[key] = s.Conceal(wasMap, isMap); had {
				old[key] = wasMap
			}
			continue
		}
		if !s.Holds(value) {
			continue
		}
		if next[key] = "***"; had {
			if old[key] = "***"; !reflect.DeepEqual(was, value) {
				next[key] = "*** (changed)"
			}
		}
	}
	return old, next
}

// Holds reports whether decoded JSON has a secret value in it.
func (s *Set) Holds(value any) (found bool) {
	walk(value, func(text string) {
		masked := s.Mask(text)
		s.mu.Lock()
		defer s.mu.Unlock()
		_, known := s.values[text]
		found = found || known || masked != text
	})
	return found
}

// Former hides all of a document that its next state does not repeat. It is for one that was made with secret values
// which no set knows any more.
func Former(before, after map[string]any) map[string]any {
	old := make(map[string]any, len(before))
	for key, was := range before {
		old[key] = former(was, after[key])
	}
	return old
}

func former(before, after any) any {
	switch was := before.(type) {
	case map[string]any:
		next, _ := after.(map[string]any)
		return Former(was, next)
	case []any:
		next, _ := after.([]any)
		old := make([]any, len(was))
		copy(old, next)
		for i := range old {
			old[i] = former(was[i], old[i])
		}
		return old
	}
	if before == after {
		return before
	}
	return "***"
}
