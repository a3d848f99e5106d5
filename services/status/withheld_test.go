package status_test

import (
	"strings"
	"testing"

	"github.com/tenderfleet/tender/internal/client"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/contract"
)

func TestANoticeOfTheFirstReleaseShowsNoError(t *testing.T) {
	t.Parallel()
	s := newStore(t)
	write(s, contract.NoticeSubject(contract.TypeUnitFailed), contract.TypeUnitFailed,
		contract.UnitNotice{Notice: contract.Notice{Summary: "db failed on prod: hunter"}, Message: "hunter"})
	s.startReplica()

	list, err := client.Ask(t.Context(), s.client, contract.AskNotices, contract.NoticesQuery{After: "0"})
	s.ok(err)
	if shown := string(wire.Canonical(list)); !strings.Contains(shown, `"db failed on prod"`) || strings.Contains(shown, "hunter") {
		t.Errorf("want the summary without the error, got %s", shown)
	}
}
