package status_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tenderfleet/tender/internal/admission"
	"github.com/tenderfleet/tender/internal/content/document"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// relayStore is a store whose test plays the planner.
type relayStore struct {
	*testStore
	number api.ChangeNumber
}

func newRelayStore(t *testing.T) *relayStore {
	t.Parallel()
	return &relayStore{testStore: newStore(t)}
}

func (s *relayStore) apply(documents ...string) {
	s.Helper()
	docs, err := document.Read("test", []byte(strings.Join(documents, "\n---\n")))
	s.ok(err)
	admitted, err := admission.Admit(docs, "")
	s.ok(err)
	var change wire.Change
	for _, each := range admitted {
		each.Object.SetUID("same")
		each.Object.SetGeneration(int64(s.number + 1))
		each.Object.SetResourceVersion(fmt.Sprint(s.number + 1))
		change.Put = append(change.Put, wire.Record{Object: wire.Canonical(each.Object)})
	}
	s.change(change)
}

func (s *relayStore) change(change wire.Change) {
	s.number++
	change.Number = s.number
	write(s.testStore, wire.ChangeSubject(s.number), wire.TypeChange, change)
	s.mark(s.number)
}

func (s *relayStore) eventually(describe func() string, parts ...string) string {
	s.Helper()
	for limit := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
		text, all := describe(), true
		for _, part := range parts {
			all = all && strings.Contains(text, part)
		}
		if all {
			return text
		}
		if time.Now().After(limit) {
			s.Fatalf("got %s\nwant %q", text, parts)
		}
	}
}

// awaitStatus waits until the statuses of a kind, as JSON, have all the parts.
func (s *relayStore) awaitStatus(kind api.Kind, name string, parts ...string) string {
	s.Helper()
	return s.eventually(func() (text string) {
		listing, err := s.client.List(s.Context(), contract.ListQuery{Kind: kind, Name: name})
		s.ok(err)
		for _, item := range listing.Items {
			var object struct{ Status json.RawMessage }
			s.ok(json.Unmarshal(item, &object))
			text += string(object.Status)
		}
		return text
	}, parts...)
}

func (s *relayStore) notify(t contract.Type, summaries ...string) {
	for _, summary := range summaries {
		write(s.testStore, contract.NoticeSubject(t), t, contract.Notice{Summary: summary})
	}
}

func summaryOf(notice contract.NoticeEvent) string {
	var body contract.Notice
	_ = json.Unmarshal(notice.Data, &body)
	return body.Summary
}
