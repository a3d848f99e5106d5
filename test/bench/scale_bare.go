package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/synadia-io/orbit.go/jetstreamext"

	"github.com/tenderfleet/tender/internal/connect"
	"github.com/tenderfleet/tender/test/sandbox"
)

// streamTraffic is what goes through one stream. The size is the mean, headers included.
type streamTraffic struct{ messages, subjects, size int }

// yardstick is what 10,000 clusters with 50 profiles sent through the streams in format 1, with two messages for each unit.
// It stays fixed, however few messages Tender needs.
var yardstick = []streamTraffic{
	{messages: 10_000, subjects: 10_000, size: 400},
	{messages: 30_000, subjects: 10_000, size: 14_000},
	{messages: 1_050_000, subjects: 520_000, size: 1066},
}

// moveBare has a `tender up` with no services store the yardstick's messages, in atomic batches, and deliver them to one
// reader. For a smaller fleet it moves fewer in proportion.
func (b *bench) moveBare(ctx context.Context, clusters int) (elapsed time.Duration, messages int, err error) {
	dir, err := os.MkdirTemp(b.dir, "bare-")
	if err != nil {
		return 0, 0, err
	}
	defer os.RemoveAll(dir)
	tender := sandbox.Tender{Binary: b.binary, Dir: dir}
	server, err := tender.Up(ctx, "--services=")
	if err != nil {
		return 0, 0, err
	}
	defer server.Kill()
	conn, err := connect.Dial(connect.Options{Home: tender.Home()})
	if err != nil {
		return 0, 0, err
	}
	defer conn.Close()
	js, err := jetstream.New(conn)
	began := time.Now()
	for i, each := range yardstick {
		each.messages, each.subjects = each.messages*clusters/fullFleet, each.subjects*clusters/fullFleet
		messages += each.messages
		if err == nil {
			err = moveStream(ctx, js, fmt.Sprint("BARE", i), each)
		}
	}
	return time.Since(began), messages, err
}

func moveStream(ctx context.Context, js jetstream.JetStream, name string, traffic streamTraffic) error {
	stream, err := js.CreateStream(ctx, jetstream.StreamConfig{Name: name, Subjects: []string{name + ".>"}, MaxMsgsPerSubject: 1, AllowAtomicPublish: true})
	if err != nil {
		return err
	}
	consumer, err := stream.OrderedConsumer(ctx, jetstream.OrderedConsumerConfig{})
	if err != nil {
		return err
	}
	read := make(chan struct{})
	reading, err := consumer.Consume(func(m jetstream.Msg) {
		if meta, err := m.Metadata(); err == nil && int(meta.Sequence.Stream) == traffic.messages {
			close(read)
		}
	})
	if err != nil {
		return err
	}
	defer reading.Stop()
	body := bytes.Repeat([]byte("x"), min(traffic.size, 900<<10))
	var batch []*nats.Msg
	for i := range traffic.messages {
		// As in Tender's streams, a message that is replaced is so soon.
		subject := fmt.Sprint(name, ".", i*traffic.subjects/traffic.messages)
		batch = append(batch, &nats.Msg{Subject: subject, Data: body})
		if len(batch) == 1000 || len(batch)*len(body) > 8<<20 || i == traffic.messages-1 {
			if _, err := jetstreamext.PublishMsgBatch(ctx, js, batch); err != nil {
				return err
			}
			batch = nil
		}
	}
	select {
	case <-read:
		return nil
	case <-time.After(5 * time.Minute):
		return errors.New("the bare reader has not had the last message")
	}
}
