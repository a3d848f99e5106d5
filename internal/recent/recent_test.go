package recent_test

import (
	"testing"

	"github.com/tenderfleet/tender/internal/recent"
)

func TestAMapKeepsWhatIsUsedAndStaysWithinItsBudget(t *testing.T) {
	m := recent.Map[int, int]{Budget: 10}
	m.Put(0, 7, 1)
	for key := 1; key <= 100; key++ {
		m.Put(key, key, 1)
		if value, found := m.Get(0); !found || value != 7 {
			t.Fatalf("after %d others, a value that is always used is %d, %t", key, value, found)
		}
	}
	for key := 1; key <= 90; key++ {
		if _, found := m.Get(key); found {
			t.Errorf("value %d has outlasted ten later ones", key)
		}
	}
}
