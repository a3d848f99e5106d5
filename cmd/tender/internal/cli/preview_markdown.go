package cli

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/tenderfleet/tender/internal/wording"
	"github.com/tenderfleet/tender/pkg/contract"
)

// Sizes are in bytes, of which GitHub's 65,536 characters have at least as many. Some are left for what a job adds.
const (
	commentBytes = 64_000
	// Failures and deletions get the most room. What a section does not use goes to the diffs.
	urgentBytes  = 18_000
	sectionBytes = 6_000
	// frameBytes is more than Tender's own words around one block, and its fences.
	frameBytes  = 400 + 2*longestLine
	longestLine = 600
)

// comment is Markdown in which all text that is not Tender's own stands in fenced blocks. There it is no HTML, no link and
// no mention.
type comment struct{ strings.Builder }

// markdownOf fits a plan into a comment on a pull request.
func markdownOf(preview contract.Preview, full bool) string {
	var c comment
	fmt.Fprintf(&c, "### Tender's plan\n\n%s\n", headline(preview))
	if preview.Review {
		fmt.Fprintf(&c, "\n%s\n", reviewNote)
	}
	summary := summarize(preview)
	c.section(summary.failures, urgentBytes)
	c.section(summary.deletions, urgentBytes)
	c.section(summary.releases, sectionBytes)
	c.section(summary.unchecked, sectionBytes)
	c.section(planSection{"Changed by others, and left so", changedLines(preview.Changed)}, sectionBytes/2)

	var steps strings.Builder
	printer := planPrinter{to: &steps, preview: preview, unfolded: unfolded(preview, full), diffsApart: true}
	if hasChanges(preview) {
		printer.printDetails()
		c.details("Steps", "text", strings.Split(strings.TrimSpace(steps.String()), "\n"), (commentBytes-c.Len())/3)
	}
	c.details("Diffs", "diff", printer.apart, commentBytes-c.Len()-frameBytes)
	if note := printer.foldNote(); note != "" {
		fmt.Fprintf(&c, "\n%s\n", note)
	}
	return c.String()
}

// markdownOfError is the comment for a change that is refused, or a plan that could not be made.
func markdownOfError(err error) string {
	var c comment
	c.WriteString("### Tender's plan\n\nThere is no plan.\n\n")
	c.block("text", strings.Split(err.Error(), "\n"), commentBytes-c.Len())
	return c.String()
}

func (c *comment) section(s planSection, room int) {
	if len(s.lines) > 0 {
		fmt.Fprintf(c, "\n#### %s (%d)\n\n", s.title, len(s.lines))
		c.block("text", s.lines, room)
	}
}

func (c *comment) details(title, language string, lines []string, room int) {
	if len(lines) > 0 {
		fmt.Fprintf(c, "\n<details><summary>%s</summary>\n\n", title)
		c.block(language, lines, room)
		c.WriteString("\n</details>\n")
	}
}

// block writes the lines that fit into some room, and says how many do not.
func (c *comment) block(language string, lines []string, room int) {
	var text strings.Builder
	kept := 0
	for _, line := range lines {
		line = wording.Shorten(escape(line, breaksLine), longestLine) + "\n"
		if text.Len()+len(line) > room-frameBytes {
			break
		}
		text.WriteString(line)
		kept++
	}
	fence := "```"
	for strings.Contains(text.String(), fence) {
		fence += "`"
	}
	if kept > 0 {
		fmt.Fprintf(c, "%s%s\n%s%s\n", fence, language, text.String(), fence)
	}
	if cut := len(lines) - kept; cut > 0 {
		fmt.Fprintf(c, "\n**Cut to fit a comment: %d more of %s.** `tender plan --full` prints all.\n", cut, count(len(lines), "line"))
	}
}

// breaksLine reports whether a character could end a line, or reverse its neighbours.
func breaksLine(r rune) bool {
	return unicode.In(r, unicode.Cc, unicode.Zl, unicode.Zp, unicode.Bidi_Control)
}
