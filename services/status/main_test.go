package status_test

import (
	"testing"

	"github.com/tenderfleet/tender/services/status/internal/notify/sendertest"
)

func TestMain(m *testing.M) { sendertest.Main(m) }
