package cli

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"time"
	"unicode/utf8"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/duration"
	"k8s.io/client-go/util/jsonpath"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// narrowCell is the most that a message takes without -o wide.
const narrowCell = 160

// table turns objects of one kind into rows.
type table struct {
	// headings that end in + are for -o wide only.
	headings []string
	rows     func(object api.Object, now time.Time) [][]string
}

// tableOf is for a kind that has one row for each object.
func tableOf[T api.Object](headings string, row func(T, time.Time) []string) table {
	return table{strings.Fields(headings), func(object api.Object, now time.Time) [][]string {
		return [][]string{row(object.(T), now)}
	}}
}

// declaredTable shows the columns in a kind's row, as kubectl does.
func declaredTable(columns []api.Column) table {
	headings := []string{"NAME"}
	for _, column := range columns {
		heading := strings.ToUpper(column.Name)
		if column.Wide {
			heading += "+"
		}
		headings = append(headings, heading)
	}
	return table{headings, func(object api.Object, now time.Time) [][]string {
		content := catalog.AsMap(wire.Canonical(object))
		row := []string{object.GetName()}
		for _, column := range columns {
			row = append(row, declaredCell(column, content, now))
		}
		return [][]string{row}
	}}
}

func declaredCell(column api.Column, content map[string]any, now time.Time) string {
	var cell strings.Builder
	path := jsonpath.New(column.Name).AllowMissingKeys(true)
	if err := cmp.Or(path.Parse("{"+column.JSONPath+"}"), path.Execute(&cell, content)); err != nil {
		return err.Error()
	}
	if column.Type == "date" {
		since, _ := time.Parse(time.RFC3339, cell.String()) // A missing time has no age.
		return age(metav1.NewTime(since), now)
	}
	return cell.String()
}

// layout is a table with the columns that the flags ask for.
type layout struct {
	table                   table
	wide, namespace, labels bool
}

func (l layout) header() []string {
	header := l.arrange("NAMESPACE", l.table.headings, "LABELS")
	for i := range header {
		header[i] = strings.TrimSuffix(header[i], "+")
	}
	return header
}

func (l layout) rows(one item, now time.Time) ([][]string, error) {
	object, err := api.Decode(one.json)
	if err != nil {
		return nil, err
	}
	rows := l.table.rows(object, now)
	for i, cells := range rows {
		rows[i] = l.arrange(object.GetNamespace(), cells, labels.Set(object.GetLabels()).String())
	}
	return rows, nil
}

func (l layout) arrange(namespace string, cells []string, labels string) (row []string) {
	if l.namespace {
		row = append(row, namespace)
	}
	for i, heading := range l.table.headings {
		cell := oneLine(cells[i])
		switch {
		case !l.wide && strings.HasSuffix(heading, "+"):
		case !l.wide && heading == "MESSAGE":
			row = append(row, clip(cell, narrowCell))
		default:
			row = append(row, cell)
		}
	}
	if l.labels {
		row = append(row, oneLine(labels))
	}
	return row
}

// aligner prints rows in columns. It remembers their widths, so that the later rows of a watch line up too.
type aligner struct{ widths []int }

func (a *aligner) print(w io.Writer, rows [][]string) error {
	for _, row := range rows {
		for i, cell := range row {
			if i == len(a.widths) {
				a.widths = append(a.widths, 1)
			}
			a.widths[i] = max(a.widths[i], utf8.RuneCountInString(cell))
		}
	}
	var text strings.Builder
	for _, row := range rows {
		var line strings.Builder
		last := len(row) - 1
		for i, cell := range row[:last] {
			// An empty cell would shift the columns for awk.
			fmt.Fprintf(&line, "%-*s   ", a.widths[i], cmp.Or(cell, "-"))
		}
		text.WriteString(strings.TrimRight(line.String()+row[last], " ") + "\n")
	}
	_, err := io.WriteString(w, text.String())
	return err
}

func age(since metav1.Time, now time.Time) string {
	if since.IsZero() {
		return ""
	}
	return duration.HumanDuration(max(now.Sub(since.Time), 0))
}

func timestamp(t metav1.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339)
}
