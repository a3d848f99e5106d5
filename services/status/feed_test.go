package status_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tenderfleet/tender/internal/client"
	"github.com/tenderfleet/tender/internal/wire"
)

func (s *relayStore) notices(query wire.NoticesQuery) (text string, list wire.NoticeList) {
	list, err := client.Ask(s.Context(), s.client, wire.AskNotices, query)
	if err != nil {
		return err.Error(), list
	}
	for _, notice := range list.Items {
		text += summaryOf(notice)
	}
	return fmt.Sprint(text, "/", list.Total), list
}

func TestNoticesAreFilteredPagedAndFollowed(t *testing.T) {
	s := newRelayStore(t)
	s.startReplica()
	want := func(query wire.NoticesQuery, want string) wire.NoticeList {
		t.Helper()
		got, list := s.notices(query)
		if !strings.HasPrefix(got, want) {
			t.Errorf("%+v: got %s, want %s", query, got, want)
		}
		return list
	}
	want(wire.NoticesQuery{Since: "1h", Last: 5}, "/0")
	s.notify(wire.TypeUnitFailed, "a", "b")
	between := time.Now().Format(time.RFC3339Nano)
	s.notify(wire.TypeUnitRecovered, "c")
	s.notify(wire.TypeClusterDown, "d", "e", "f")

	units := []string{"unit.*"}
	want(wire.NoticesQuery{Since: "1h"}, "abcdef/6")
	want(wire.NoticesQuery{Since: between}, "cdef/4")
	want(wire.NoticesQuery{Last: 2}, "ef/2")
	want(wire.NoticesQuery{Last: 2, Types: units}, "bc/2")
	want(wire.NoticesQuery{Last: 9, Types: units}, "abc/3")
	want(wire.NoticesQuery{Last: 2, Types: units, Since: between}, "c/1")
	want(wire.NoticesQuery{Types: []string{string(wire.TypeUnitRecovered), "cluster.up"}}, "c/1")
	want(wire.NoticesQuery{Types: []string{"unit.fail"}}, `"unit.fail" matches no type of notice; there are unit.failed`)
	want(wire.NoticesQuery{Since: "yesterday"}, `since is "yesterday"`)
	first := want(wire.NoticesQuery{Types: units, Limit: 2}, "ab/3")
	last := want(wire.NoticesQuery{Types: units, Limit: 2, Continue: first.Continue}, "c/1")
	if last.Continue != "" {
		t.Errorf("the last page has a next: %s", last.Continue)
	}

	followed := make(chan string)
	go func() {
		text := "/0"
		for text == "/0" {
			text, _ = s.notices(wire.NoticesQuery{Types: units, After: last.Position})
		}
		followed <- text
	}()
	s.notify(wire.TypeClusterUp, "g")
	s.notify(wire.TypeUnitFailed, "h")
	if got := <-followed; got != "h/1" {
		t.Errorf("following gave %s", got)
	}
}
