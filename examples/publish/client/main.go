// Command client applies a file with Tender's Go client, and waits for its rollout: client FILE ID
// It needs TENDER_SERVER, and in TENDER_TOKEN a token with a grant for the file's objects.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/tenderfleet/tender/pkg/client"
)

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: client FILE ID")
	}
	if err := deploy(os.Args[1], os.Args[2]); err != nil {
		log.Fatal(err)
	}
}

func deploy(file, id string) error {
	documents, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	tender, err := client.New(os.Getenv("TENDER_SERVER"), os.Getenv("TENDER_TOKEN"), nil)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	defer cancel()
	receipt, err := tender.Send(ctx, client.Apply("/ci/shop", id, documents))
	if err != nil {
		return err
	}
	if receipt, err = tender.WaitForRollout(ctx, receipt.Source, receipt.ID); err != nil {
		return err
	}
	fmt.Printf("%s: %d units on %d clusters\n", receipt.State, receipt.Rollout.Units, receipt.Rollout.Clusters)
	return nil
}
