package cli

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/term"

	"github.com/tenderfleet/tender/pkg/api"
)

// page is a report for people. Text that goes into a line cannot break it, or forge another line.
type page struct {
	lines []string
	// width is where a line is cut, unless the page is wide.
	width int
	wide  bool
	now   time.Time
}

func (a *app) newPage(wide bool) *page {
	p := &page{width: narrowCell, wide: wide, now: time.Now()}
	if descriptor, isTerminal := terminalOf(a.rawStdout); isTerminal {
		if width, _, err := term.GetSize(descriptor); err == nil && width > 0 {
			p.width = width
		}
	}
	return p
}

func (p *page) String() string { return strings.TrimRight(strings.Join(p.lines, "\n"), "\n") + "\n" }

func (p *page) add(line string) {
	if !p.wide {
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

// rowsToShow is how many of the entries the page shows: all if it is wide, and otherwise up to most.
func (p *page) rowsToShow(entries, most int) int {
	if p.wide {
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

// unfinishedCounts lists the counts that are not Provisioned, the worst first.
func unfinishedCounts(c api.Counts) string {
	return figures(
		figure{c.Failed, "Failed"}, figure{c.Conflict, "in Conflict"}, figure{c.Provisioning, "Provisioning"},
		figure{c.Removing, "Removing"}, figure{c.Blocked, "Blocked"}, figure{c.Pending, "Pending"},
	)
}

// joinSome joins the parts that are not empty.
func joinSome(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(parts), func(part string) bool { return part == "" }), separator)
}
