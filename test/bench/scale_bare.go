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

// streamTraffic is what went through one stream. The size is the mean of what it holds, headers included.
type streamTraffic struct{ messages, subjects, size int }

func (f *simulatedFleet) traffic(ctx context.Context) (traffic []streamTraffic, err error) {
	states, err := f.streams(ctx)
	for _, state := range states {
		if state.Msgs > 0 {
			traffic = append(traffic, streamTraffic{int(state.LastSeq), int(state.NumSubjects), int(state.Bytes / state.Msgs)})
		}
	}
	return traffic, err
}

// moveBare has a `tender up` with no services store as many messages, in atomic batches, and deliver them to one reader.
func (b *bench) moveBare(ctx context.Context, traffic []streamTraffic) (elapsed time.Duration, messages int, err error) {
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
	for i, each := range traffic {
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
