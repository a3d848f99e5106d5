// Package message words a notice for people, in a form that fits any service. It does no I/O.
package message

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// Message is one notice, worded.
type Message struct {
	Notice contract.NoticeEvent
	// Title is Tender's own words, and the same for all notices of a type.
	Title string
	Tone  Tone
	// Summary and Details hold text from clusters. Each is one line, and has been through Plain.
	Summary string
	Details []string
	Subject Subject
	// Link leads to the page of the dashboard that shows the most about it.
	Link string
}

// Subject is what a notice is about. A field is set only if the notice is about just one such thing.
type Subject struct {
	Cluster, Profile api.Key
	// Object is a promotion or a FleetSync.
	Object                    api.Key
	ClusterHealthCheck, Check string
}

// Text is the summary and the details, one on each line.
func (m Message) Text() string { return strings.Join(append([]string{m.Summary}, m.Details...), "\n") }

// body has the fields of all types of notice that a message shows.
type body struct {
	contract.Notice
	contract.Affected

	Profile, Promotion, FleetSync api.Key
	Profiles                      []api.Key
	Units                         []contract.ProfileUnit
	ClusterHealthCheck, Check     string
	Message                       string
	Gone, Unknown                 bool
	Failing, Objects              []string
	Held, Deleted, Left           []string
	Problems                      []api.FileProblem
	Events                        []contract.Verdict
}

// Of words a notice. Dashboard is the address of the dashboard's first page.
func Of(notice contract.NoticeEvent, dashboard string) Message {
	var b body
	_ = json.Unmarshal(notice.Data, &b) // What cannot be read is left out, and the title still says what has happened.
	kind := kindOf(notice.Type)
	switch {
	case b.Gone:
		kind.title = "No longer wanted"
	case b.Unknown:
		kind.title = "Health not known"
	}
	m := Message{Notice: notice, Title: kind.title, Tone: kind.tone, Summary: cmp.Or(Plain(b.Summary), kind.title), Subject: b.subject()}
	for _, line := range b.details() {
		m.Details = append(m.Details, Plain(line))
	}
	m.Link = link(dashboard, cmp.Or(m.Subject.Object, m.Subject.Profile, m.Subject.Cluster))
	return m
}

// Sample is the message of `tender sink test`.
func Sample(id string, to api.Key, dashboard string, now time.Time) Message {
	data := wire.Canonical(contract.Notice{Summary: fmt.Sprintf("This is a test of %s. Nothing is wrong.", to), Time: now})
	return Of(contract.NoticeEvent{
		SpecVersion: "1.0", ID: id, Source: "/tender/status", Type: contract.TypeSinkTest, Time: now, DataContentType: "application/json", Data: data,
	}, dashboard)
}

func (b body) subject() Subject {
	s := Subject{Profile: b.Profile, Object: cmp.Or(b.Promotion, b.FleetSync), ClusterHealthCheck: b.ClusterHealthCheck, Check: b.Check}
	if b.ClusterCount == 1 && len(b.Clusters) == 1 {
		s.Cluster = b.Clusters[0]
	}
	profiles := b.Profiles
	for _, unit := range b.Units {
		profiles = append(profiles, unit.Profile)
	}
	// The lists are in order. One that is full may have been cut before another profile.
	if n := len(profiles); n > 0 && n < contract.MostNamed && profiles[0] == profiles[n-1] {
		s.Profile = profiles[0]
	}
	return s
}

// details has what the summary leaves out. The clusters come first, so that a service's limit never cuts them off.
func (b body) details() (lines []string) {
	if b.ClusterCount > 1 {
		line := "Clusters: " + join(b.Clusters, api.Key.Path)
		if more := b.ClusterCount - len(b.Clusters); more > 0 {
			line += fmt.Sprintf(" and %d more", more)
		}
		lines = append(lines, line)
	}
	if len(b.Units) > 1 {
		lines = append(lines, "Units: "+join(b.Units, func(u contract.ProfileUnit) string { return u.Name + " of " + u.Profile.Path() }))
	}
	if len(b.Profiles) > 1 {
		lines = append(lines, "Profiles: "+join(b.Profiles, api.Key.Path))
	}
	add := func(label string, texts ...string) {
		for _, text := range texts {
			if !strings.Contains(Plain(b.Summary), Plain(text)) {
				lines = append(lines, label+text)
			}
		}
	}
	add("Message: ", b.Message)
	add("Failing: ", b.Failing...)
	add("Repaired: ", b.Objects...)
	add("Held: ", b.Held...)
	add("Deleted: ", b.Deleted...)
	add("Left: ", b.Left...)
	for _, problem := range b.Problems {
		add("Problem: ", problem.String())
	}
	for _, verdict := range b.Events {
		add("Problem: ", verdict.Receipt().Message)
	}
	return lines
}

func join[T any](items []T, word func(T) string) string {
	words := make([]string, len(items))
	for i, item := range items {
		words[i] = word(item)
	}
	return strings.Join(words, ", ")
}

// link leads to an object's page, or without an object to the overview.
func link(dashboard string, to api.Key) string {
	address := strings.TrimRight(dashboard, "/") + "/"
	if to == (api.Key{}) {
		return address
	}
	address += "#"
	for _, part := range []string{string(to.Kind), to.Namespace, to.Name} {
		if part != "" {
			address += "/" + url.PathEscape(part)
		}
	}
	return address
}
