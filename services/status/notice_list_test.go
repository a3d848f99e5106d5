package status_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tenderfleet/tender/internal/client"
	"github.com/tenderfleet/tender/pkg/contract"
)

func (s *relayStore) notices(query contract.NoticesQuery) (text string, list contract.NoticeList) {
	list, err := client.Ask(s.Context(), s.client, contract.AskNotices, query)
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
	want := func(query contract.NoticesQuery, want string) contract.NoticeList {
		t.Helper()
		got, list := s.notices(query)
		if !strings.HasPrefix(got, want) {
			t.Errorf("%+v: got %s, want %s", query, got, want)
		}
		return list
	}
	want(contract.NoticesQuery{Since: "1h", Last: 5}, "/0")
	s.notify(contract.TypeUnitFailed, "a", "b")
	between := time.Now().Format(time.RFC3339Nano)
	s.notify(contract.TypeUnitRecovered, "c")
	s.notify(contract.TypeClusterDown, "d", "e", "f")

	units := []string{"unit.*"}
	want(contract.NoticesQuery{Since: "1h"}, "abcdef/6")
	want(contract.NoticesQuery{Since: between}, "cdef/4")
	want(contract.NoticesQuery{Last: 2}, "ef/2")
	want(contract.NoticesQuery{Last: 2, Types: units}, "bc/2")
	want(contract.NoticesQuery{Last: 9, Types: units}, "abc/3")
	want(contract.NoticesQuery{Last: 2, Types: units, Since: between}, "c/1")
	want(contract.NoticesQuery{Types: []string{string(contract.TypeUnitRecovered), "cluster.up"}}, "c/1")
	want(contract.NoticesQuery{Types: []string{"unit.fail"}}, `"unit.fail" matches no type of notice; there are unit.failed`)
	want(contract.NoticesQuery{Since: "yesterday"}, `since is "yesterday"`)
	first := want(contract.NoticesQuery{Types: units, Limit: 2}, "ab/3")
	last := want(contract.NoticesQuery{Types: units, Limit: 2, Continue: first.Continue}, "c/1")
	if last.Continue != "" {
		t.Errorf("the last page has a next: %s", last.Continue)
	}

	followed := make(chan string)
	go func() {
		text := "/0"
		for text == "/0" {
			text, _ = s.notices(contract.NoticesQuery{Types: units, After: last.Position})
		}
		followed <- text
	}()
	s.notify(contract.TypeClusterUp, "g")
	s.notify(contract.TypeUnitFailed, "h")
	if got := <-followed; got != "h/1" {
		t.Errorf("following gave %s", got)
	}
}
