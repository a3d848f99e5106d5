package pattern

import "strings"

// Match gives offsets into the text. End is the first that is no part of it.
type Match struct {
	Start, End int
	Captures   []Capture
}

// Capture is a part of the text or, for (), only its Start.
type Capture struct {
	Start, End int
	Position   bool
}

// Find returns the first match at or after an offset, or nil.
func (p *Pattern) Find(text string, from int) *Match {
	m := matcher{text: text, captures: make([]Capture, p.captures)}
	for start := from; start <= len(text); start++ {
		if m.match(p.items, start) {
			return &Match{Start: start, End: m.end, Captures: m.captures}
		}
		if p.Anchored {
			break
		}
	}
	return nil
}

type matcher struct {
	text     string
	captures []Capture
	end      int
}

// match reports whether the items match at an offset. It recurses once for each item, never for each byte.
func (m *matcher) match(items []item, at int) bool {
	if len(items) == 0 {
		m.end = at
		return true
	}
	if items[0].kind == single {
		return m.repeated(&items[0], items[1:], at)
	}
	next, ok := m.step(&items[0], at)
	return ok && m.match(items[1:], next)
}

func (m *matcher) repeated(it *item, rest []item, at int) bool {
	fits := func(i int) bool { return i < len(m.text) && it.set.has(m.text[i]) }
	switch it.repeat {
	case 0:
		return fits(at) && m.match(rest, at+1)
	case '?':
		return fits(at) && m.match(rest, at+1) || m.match(rest, at)
	case '-':
		for ; !m.match(rest, at); at++ {
			if !fits(at) {
				return false
			}
		}
		return true
	}
	end := at
	for fits(end) {
		end++
	}
	if it.repeat == '+' {
		at++
	}
	for ; end >= at; end-- {
		if m.match(rest, end) {
			return true
		}
	}
	return false
}

// step passes an item that can match in only one way, and returns the offset after it.
func (m *matcher) step(it *item, at int) (int, bool) {
	switch it.kind {
	case openCapture, positionCapture:
		m.captures[it.capture] = Capture{Start: at, End: at, Position: it.kind == positionCapture}
		return at, true
	case closeCapture:
		m.captures[it.capture].End = at
		return at, true
	case backReference:
		captured := m.text[m.captures[it.capture].Start:m.captures[it.capture].End]
		return at + len(captured), strings.HasPrefix(m.text[at:], captured)
	case balanced:
		return m.balanced(it.pair, at)
	case frontier:
		return at, !it.set.has(m.byteAt(at-1)) && it.set.has(m.byteAt(at))
	default:
		return at, at == len(m.text)
	}
}

// byteAt is zero before and after the text, as a frontier sees it.
func (m *matcher) byteAt(i int) byte {
	if i < 0 || i >= len(m.text) {
		return 0
	}
	return m.text[i]
}

func (m *matcher) balanced(pair string, at int) (int, bool) {
	if !strings.HasPrefix(m.text[at:], pair[:1]) {
		return 0, false
	}
	for i, depth := at+1, 1; i < len(m.text); i++ {
		switch m.text[i] {
		case pair[1]:
			depth--
			if depth == 0 {
				return i + 1, true
			}
		case pair[0]:
			depth++
		}
	}
	return 0, false
}
