package main

import (
	"bytes"
	"os"
	"testing"
)

func TestTheContractIsCurrent(t *testing.T) {
	documents, err := generate("../../../../..")
	if err != nil || len(documents) != 2 {
		t.Fatalf("%d documents: %v", len(documents), err)
	}
	for name, fresh := range documents {
		if stored, err := os.ReadFile("../" + name); err != nil || !bytes.Equal(stored, fresh) {
			t.Errorf("services/gateway/internal/spec/%s is stale: run go generate ./services/gateway/internal/spec", name)
		}
	}
}
