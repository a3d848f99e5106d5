package document

import (
	"errors"
	"io"
	"regexp"
	"sort"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// maxSearchedText bounds the text in which a syntax error is located by parsing it again.
const maxSearchedText = 2 << 20

var (
	jsonStart = regexp.MustCompile(`^[\s\[]*(\{\s*)?"`)
	yamlError = regexp.MustCompile(`(?s)^yaml: (?:line (\d+): )?(.*)`)
	// The --- that must follow a directive tells it from a line of a quoted string.
	versionDirective = regexp.MustCompile(`(?m)^%YAML 1\.2(.*\n(?:(?:[%#].*)?\n)*---)`)
)

// parse returns the root of each document in a text.
func parse(text string, values *tally) ([]*yaml.Node, error) {
	var jsonErr error
	if start := strings.TrimLeft(text, " \t\n"); strings.HasPrefix(start, "{") || strings.HasPrefix(start, "[") {
		var roots []*yaml.Node
		counted := *values
		roots, jsonErr = parseJSON(text, &counted)
		if jsonErr == nil || counted.exceeded() {
			*values = counted
			return roots, jsonErr
		}
	}
	roots, err := parseYAML(text, values)
	switch {
	case err == nil, values.exceeded():
		return roots, err
	case strings.Contains(err.Error(), "exceeded max depth"):
		return nil, errors.New(tooDeep)
	case jsonErr != nil && jsonStart.MatchString(text) && !strings.Contains(text, "\n---"):
		return nil, jsonErr
	}
	return nil, explainYAML(text, err)
}

func parseYAML(text string, values *tally) ([]*yaml.Node, error) {
	// The parser refuses this directive, though it reads what follows.
	if strings.Contains(text, "%YAML 1.2") {
		text = versionDirective.ReplaceAllString(text, "%YAML 1.1$1")
	}
	feed := &feed{text: text, values: *values}
	decoder := yaml.NewDecoder(feed)
	var roots []*yaml.Node
	for {
		var document yaml.Node
		err := decoder.Decode(&document)
		switch {
		case errors.Is(err, io.EOF):
			return roots, nil
		case feed.refusal != nil:
			*values = feed.values
			return nil, feed.refusal
		case err != nil:
			return nil, err
		}
		if err := values.add(countNodes(&document)-1, document.Line); err != nil {
			return nil, err
		}
		feed.values = *values
		roots = append(roots, document.Content...)
	}
}

// explainYAML gives a syntax error its true line. The parser names the start of the enclosing block, or no line.
func explainYAML(text string, err error) error {
	parts := yamlError.FindStringSubmatch(err.Error())
	if parts == nil {
		return errors.New("invalid YAML")
	}
	line, _ := strconv.Atoi(parts[1])
	if len(text) <= maxSearchedText {
		line = firstFailingLine(text, err)
	}
	problem := parts[2]
	// A fault in one line often shows only in the next.
	near, number := "", 0
	for each := range strings.Lines(text) {
		number++
		if number > max(line, 1) {
			break
		}
		if number >= line-1 {
			near += each
		}
	}
	switch {
	case strings.HasPrefix(problem, "unknown anchor"):
		// The name may be a password that begins with a star.
		problem = "an alias names no anchor; quote text that begins with *"
	case strings.Contains(near, "\u00a0"):
		problem += "; this line or the one above has a no-break space, as text from a web page often does"
	case strings.Contains("\n"+near, "\n```"):
		problem += "; remove the ``` lines of Markdown"
	case strings.HasPrefix(strings.TrimSpace(text), "//"):
		problem += "; JSON has no comments, and those of YAML begin with #"
	case strings.Contains(problem, "cannot start any token"):
		problem += "; indent with spaces, not tabs, and quote text that begins with @, ` or %"
	case strings.Contains(problem, "expected key"), strings.Contains(problem, "expected '-'"),
		strings.Contains(problem, "values are not allowed"):
		problem += "; check the indentation and the quotes"
	}
	return &lineError{max(line, 1), "invalid YAML: " + problem}
}

// firstFailingLine finds the fewest lines from the start of the text that fail in the same way as the whole.
func firstFailingLine(text string, whole error) int {
	var ends []int
	end := 0
	for line := range strings.Lines(text) {
		end += len(line)
		ends = append(ends, end)
	}
	return 1 + sort.Search(len(ends)-1, func(i int) bool {
		_, err := parseYAML(text[:ends[i]], new(tally))
		return err != nil && err.Error() == whole.Error()
	})
}
