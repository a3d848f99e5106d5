// Command sdk tells Tender of a new tenant with the CloudEvents SDK alone: sdk TENANT
// It needs TENDER_SERVER, and a publisher's token in TENDER_TOKEN.
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	cloudevents "github.com/cloudevents/sdk-go/v2"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: sdk TENANT")
	}
	sender, err := cloudevents.NewClientHTTP(
		cloudevents.WithTarget(os.Getenv("TENDER_SERVER")+"/events"),
		cloudevents.WithHeader("Authorization", "Bearer "+os.Getenv("TENDER_TOKEN")),
	)
	if err != nil {
		log.Fatal(err)
	}
	event := cloudevents.NewEvent()
	event.SetType("com.example.tenant.created")
	event.SetSource("/signup")
	event.SetID("created-" + os.Args[1])
	event.SetSubject(os.Args[1])
	if err := event.SetData(cloudevents.ApplicationJSON, map[string]string{"plan": "gold"}); err != nil {
		log.Fatal(err)
	}
	if result := sender.Send(context.Background(), event); !cloudevents.IsACK(result) {
		log.Fatal(result)
	}
	fmt.Println("stored")
}
