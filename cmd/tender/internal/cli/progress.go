package cli

import (
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"golang.org/x/term"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// progressView shows a wait while it lasts.
type progressView interface {
	show(contract.Progress)
	// clear makes room for other output.
	clear()
}

func newProgressView(stdout, rawStdout io.Writer) progressView {
	descriptor, isTerminal := terminalOf(rawStdout)
	if !isTerminal || os.Getenv("TERM") == "dumb" {
		return &lineView{out: stdout, logged: map[string]bool{}}
	}
	return &liveView{out: rawStdout, size: func() (int, int) {
		if width, height, err := term.GetSize(descriptor); err == nil && width > 0 && height > 0 {
			return width, height
		}
		return 80, 24
	}}
}

func progressSummary(p contract.Progress) string {
	if p.Done && p.Units+p.Skipped == 0 {
		return "nothing is left to deploy or remove"
	}
	text := fmt.Sprintf("%d of %s done on %s", p.Provisioned, count(p.Units, "unit"), count(p.Clusters, "cluster"))
	if p.Skipped > 0 {
		text += fmt.Sprintf(", %d skipped as unreachable", p.Skipped)
	}
	return text
}

func describeOutstanding(o contract.Outstanding) string {
	var parts []string
	if o.Cluster.Name != "" {
		parts = append(parts, "cluster "+o.Cluster.Path())
	}
	if o.Profile.Name != "" {
		parts = append(parts, o.Profile.String())
	}
	if o.Unit.Name != "" {
		parts = append(parts, string(o.Unit.Feature)+" "+o.Unit.Name)
	}
	text := strings.TrimPrefix(strings.Join(parts, ", ")+": ", ": ") + string(o.Unit.State)
	if o.Unit.Message != "" {
		text += ": " + o.Unit.Message
	}
	return "  " + oneLine(text)
}

func outstandingLines(p contract.Progress, most int) (lines []string) {
	shown := p.Outstanding[:min(most, len(p.Outstanding))]
	for _, o := range shown {
		lines = append(lines, describeOutstanding(o))
	}
	if more := p.More + len(p.Outstanding) - len(shown); more > 0 {
		lines = append(lines, fmt.Sprintf("  and %d more", more))
	}
	return lines
}

// liveView redraws a few lines of a terminal.
type liveView struct {
	out   io.Writer
	size  func() (width, height int)
	drawn int
}

const (
	liveLines = 12
	barWidth  = 20
)

func (v *liveView) show(p contract.Progress) {
	width, height := v.size()
	filled := barWidth * p.Provisioned / max(p.Units, 1)
	lines := []string{"[" + strings.Repeat("=", filled) + strings.Repeat(" ", barWidth-filled) + "] " + progressSummary(p)}
	lines = append(lines, outstandingLines(p, max(0, min(liveLines, height-3)))...)
	frame := v.erase()
	for _, line := range lines {
		// Wrapping is off while a line is written, since wide characters take more columns than clip counts.
		frame += "\x1b[?7l" + clip(line, width) + "\x1b[?7h\n"
	}
	fmt.Fprint(v.out, frame)
	v.drawn = len(lines)
}

func (v *liveView) clear() {
	fmt.Fprint(v.out, v.erase())
	v.drawn = 0
}

func (v *liveView) erase() string {
	if v.drawn == 0 {
		return ""
	}
	return fmt.Sprintf("\x1b[%dA\r\x1b[J", v.drawn)
}

// lineView writes for a log: the summary when it moves, each failure once, and what it waits for when nothing moves.
type lineView struct {
	out     io.Writer
	summary string
	printed time.Time
	logged  map[string]bool
}

const (
	summaryInterval = time.Second
	stallTimeout    = 2 * time.Second
)

func (v *lineView) show(p contract.Progress) {
	quiet := time.Since(v.printed)
	stalled := progressSummary(p) == v.summary && quiet >= stallTimeout
	if progressSummary(p) != v.summary && quiet >= summaryInterval {
		v.summary, v.printed = progressSummary(p), time.Now()
		fmt.Fprintln(v.out, "Waiting:", v.summary)
	}
	for i, o := range p.Outstanding {
		failed := o.Unit.State == api.StateFailed || o.Unit.State == api.StateConflict
		worthLogging := failed || stalled && i < liveLines
		if line := describeOutstanding(o); worthLogging && !v.logged[line] && !v.retriesLoggedFailure(o) {
			v.logged[line] = true
			fmt.Fprintln(v.out, line)
		}
	}
}

// retriesLoggedFailure reports whether a unit is only retrying after a failure that is logged. It keeps its last error meanwhile.
func (v *lineView) retriesLoggedFailure(o contract.Outstanding) bool {
	retrying := o.Unit.State == api.StateProvisioning
	o.Unit.State = api.StateFailed
	return retrying && v.logged[describeOutstanding(o)]
}

func (*lineView) clear() {}
