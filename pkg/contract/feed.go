package contract

import (
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/tenderfleet/tender/pkg/api"
)

// AskNotices reads the stream of notices.
var AskNotices = Question[NoticesQuery, NoticeList]{"notices", api.RoleViewer, "Notices, oldest first"}

// NoticesQuery asks for notices. Empty fields select all that are kept.
type NoticesQuery struct {
	// Types are as in a WebhookSink: dev.tender.unit.failed.v1, unit.failed or unit.*.
	Types []string `json:"types,omitempty"`
	// Since is a time in RFC 3339, or a duration before now such as 30m.
	Since string `json:"since,omitempty"`
	// Last keeps only so many of the newest, at most 1000.
	Last int `json:"last,omitempty"`
	// Limit is the most notices in one answer. The default, and the most, is 1000.
	Limit int `json:"limit,omitempty"`
	// Continue, from an earlier answer, asks for the next page.
	Continue string `json:"continue,omitempty"`
	// After, an earlier answer's position, asks for what has come since. If nothing has, the answer waits for a few seconds.
	After string `json:"after,omitempty"`
}

// NoticeList answers a NoticesQuery.
type NoticeList struct {
	Items []NoticeEvent `json:"items"`
	// Total counts the notices of this page and of those after it.
	Total int `json:"total"`
	// Continue is set if there is another page.
	Continue string `json:"continue,omitempty"`
	// Position is where this answer ends.
	Position string `json:"position"`
}

// NoticeEvent is a notice as a CloudEvent in structured mode.
type NoticeEvent struct {
	SpecVersion     string    `json:"specversion"`
	ID              string    `json:"id"`
	Source          string    `json:"source"`
	Type            Type      `json:"type"`
	Subject         string    `json:"subject,omitempty"`
	Time            time.Time `json:"time"`
	DataContentType string    `json:"datacontenttype"`
	Traceparent     string    `json:"traceparent,omitempty"`
	// Data has a summary and a time, and more that depends on the type.
	Data json.RawMessage `json:"data"`
}

// NoticeTypes lists the types that match any of the patterns, in their long or short form. No patterns give all.
// A pattern that matches nothing is an error.
func NoticeTypes(patterns []string) (types []Type, err error) {
	matches := func(pattern string, t Type) bool {
		long, _ := path.Match(pattern, string(t))
		short, _ := path.Match(pattern, t.Short())
		return long || short
	}
	var known []string
	for _, notice := range Notices() {
		known = append(known, notice.Type.Short())
		if len(patterns) == 0 || slices.ContainsFunc(patterns, func(pattern string) bool { return matches(pattern, notice.Type) }) {
			types = append(types, notice.Type)
		}
	}
	for _, pattern := range patterns {
		if !slices.ContainsFunc(types, func(t Type) bool { return matches(pattern, t) }) {
			return nil, fmt.Errorf("%.100q matches no type of notice; there are %s", pattern, strings.Join(known, ", "))
		}
	}
	return types, nil
}
