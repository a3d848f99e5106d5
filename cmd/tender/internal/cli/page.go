package cli

import (
	"fmt"
	"strings"
	"time"

	"golang.org/x/term"

	"github.com/tenderfleet/tender/pkg/api"
)

// page is a report for people. Whatever goes into a line stays in that line.
type page struct {
	lines []string
	// width is where a line is cut, unless the page is whole.
	width int
	whole bool
	now   time.Time
}

func (a *app) newPage(whole bool) *page {
	p := &page{width: narrowCell, whole: whole, now: time.Now()}
	if descriptor, isTerminal := terminalOf(a.rawStdout); isTerminal {
		if width, _, err := term.GetSize(descriptor); err == nil && width > 0 {
			p.width = width
		}
	}
	return p
}

func (p *page) String() string { return strings.TrimRight(strings.Join(p.lines, "\n"), "\n") + "\n" }

func (p *page) add(line string) {
	if !p.whole {
		line = clip(line, p.width)
	}
	p.lines = append(p.lines, line)
}

// line adds a line that is cut to the page's width.
func (p *page) line(indent int, format string, args ...any) {
	p.add(strings.Repeat(" ", indent) + oneLine(fmt.Sprintf(format, args...)))
}

// sentence adds a line that is never cut, and leaves its wrapping to the terminal.
func (p *page) sentence(indent int, format string, args ...any) {
	p.lines = append(p.lines, strings.Repeat(" ", indent)+oneLine(fmt.Sprintf(format, args...)))
}

func (p *page) gap() {
	if len(p.lines) > 0 && p.lines[len(p.lines)-1] != "" {
		p.lines = append(p.lines, "")
	}
}

func (p *page) table(indent int, rows [][]string) {
	for _, row := range rows {
		for i := range row {
			row[i] = oneLine(row[i])
		}
	}
	var text strings.Builder
	_ = new(aligner).print(&text, rows) // A builder takes everything.
	for line := range strings.Lines(text.String()) {
		p.add(strings.Repeat(" ", indent) + strings.TrimSuffix(line, "\n"))
	}
}

// room is how many of some entries the page shows, if it has room for most.
func (p *page) room(entries, most int) int {
	if p.whole {
		return entries
	}
	return min(entries, most)
}

// figure is a count with the words after it.
type figure struct {
	n     int
	words string
}

// figures leaves out those that are zero.
func figures(all ...figure) string {
	var parts []string
	for _, f := range all {
		if f.n > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", f.n, f.words))
		}
	}
	return strings.Join(parts, ", ")
}

// undone has the states of some pairs or units that are not Provisioned, from the worst.
func undone(c api.Counts) string {
	return figures(
		figure{c.Failed, "Failed"}, figure{c.Conflict, "in Conflict"}, figure{c.Provisioning, "Provisioning"},
		figure{c.Removing, "Removing"}, figure{c.Blocked, "Blocked"}, figure{c.Pending, "Pending"},
	)
}

// joinSome joins the parts that are not empty.
func joinSome(separator string, parts ...string) (text string) {
	for _, part := range parts {
		if text != "" && part != "" {
			text += separator
		}
		text += part
	}
	return text
}

// someOf names the first few keys of a total.
func someOf(keys []api.Key, most, total int) string {
	var names []string
	for _, key := range keys[:min(len(keys), most)] {
		names = append(names, spell(key))
	}
	if rest := total - len(names); rest > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(names, ", "), rest)
	}
	return strings.Join(names, ", ")
}
