package gateway

import (
	"bytes"
	"io"
	"testing"
	"testing/synctest"

	"github.com/tenderfleet/tender/internal/limits"
)

func TestLargeBodiesAreReadOneAtATime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		turn, whole := make(chan struct{}, 1), make(chan int64, 3)
		read := func(size int) *queuedBody {
			body := &queuedBody{ReadCloser: io.NopCloser(bytes.NewReader(make([]byte, size))), turn: turn}
			go func() { n, _ := io.Copy(io.Discard, body); whole <- n }()
			synctest.Wait()
			return body
		}
		first := read(2 * limits.PlainBatchBytes)
		read(2 * limits.PlainBatchBytes)
		read(limits.PlainBatchBytes)
		if len(whole) != 2 {
			t.Fatalf("%d bodies are read, want the first large one and the small one", len(whole))
		}
		first.endTurn()
		synctest.Wait()
		if len(whole) != 3 {
			t.Error("the second large body is still not read")
		}
	})
}
