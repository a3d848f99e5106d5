package embedded

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/connect"
)

// Given a previous key, NATS converts a block when it first reads it. It replaces the block's key file and then writes the
// block over itself, so a kill in between loses the block. So NATS gets only a copy to convert, and the result is checked.

// copyStore leaves out:
//   - each stream's index, so that NATS must read every block as it starts;
//   - empty blocks, at which NATS would give up converting their stream;
//   - unfinished batches, which NATS would not convert. The store has been opened since they were begun, so they are dead.
func copyStore(from, to string) error {
	return fs.WalkDir(os.DirFS(from), "jetstream", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && isInStream(name, "batches"):
			return fs.SkipDir
		case entry.IsDir():
			return os.MkdirAll(filepath.Join(to, name), 0o700)
		case isInStream(name, "msgs/index.db"), isInStream(name, "msgs/*") && isOfEmptyBlock(filepath.Join(from, name)):
			return nil
		}
		return copyFile(filepath.Join(from, name), filepath.Join(to, name))
	})
}

func isInStream(path, name string) bool {
	is, _ := filepath.Match("jetstream/*/streams/*/"+name, path) // Only a bad pattern is an error.
	return is
}

// isOfEmptyBlock is true for such a block, and for its key file.
func isOfEmptyBlock(path string) bool {
	info, err := os.Stat(strings.TrimSuffix(path, filepath.Ext(path)) + ".blk")
	return err == nil && info.Size() == 0
}

func copyFile(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	return errors.Join(err, target.Close())
}

// convert has NATS encrypt the copy anew. Each block, stream and consumer has a key of its own in a file, which the
// store's key opens. So the old key opens nothing once none of these files is the same as before.
func convert(ctx context.Context, original, copied, old, next string) error {
	if err := rewrapConsumerKeys(copied, old, next); err != nil {
		return err
	}
	options := storeOptions(copied, next)
	options.JetStreamOldKey = old
	if err := eachStream(options, func(b *bus.Bus, stream server.StreamDetail) error { return rewriteSettings(ctx, b, stream) }); err != nil {
		return err
	}
	return fs.WalkDir(os.DirFS(copied), ".", func(name string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(name) != ".key" {
			return err
		}
		now, err := os.ReadFile(filepath.Join(copied, name))
		if before, _ := os.ReadFile(filepath.Join(original, name)); err == nil && bytes.Equal(before, now) {
			return fmt.Errorf("NATS has left %s under the old key", name)
		}
		return err
	})
}

// rewriteSettings keeps the time at which a stream was made. NATS has written the time of the conversion in its place, and
// has the true one only in memory. The planner would take the stream of events for a new one, and read it from its start.
func rewriteSettings(ctx context.Context, b *bus.Bus, stream server.StreamDetail) error {
	settings, err := json.Marshal(stream.Config)
	if err == nil {
		// A refusal shows when the copy is compared.
		_, err = b.Conn().RequestWithContext(ctx, fmt.Sprintf(server.JSApiStreamUpdateT, stream.Name), settings)
	}
	return err
}

// eachStream runs NATS with no port and no logins, and visits the streams that it has opened.
func eachStream(options server.Options, visit func(*bus.Bus, server.StreamDetail) error) error {
	running, err := server.NewServer(&options)
	if err != nil {
		return err
	}
	logger := newLogger(nil)
	running.SetLogger(logger, false, false)
	running.Start()
	if err = logger.fatal(); err == nil {
		err = visitStreams(running, visit)
	}
	running.Shutdown()
	running.WaitForShutdown()
	if fault := logger.writeFault.Load(); fault != nil {
		return fmt.Errorf("a write has failed: %s", *fault)
	}
	return err
}

func visitStreams(running *server.Server, visit func(*bus.Bus, server.StreamDetail) error) error {
	info, err := running.JszAccount(&server.JSzOptions{Account: server.DEFAULT_GLOBAL_ACCOUNT, Streams: true, Config: true, Consumer: true})
	if err != nil {
		return err
	}
	conn, err := connect.DialInProcess(running, "")
	if err != nil {
		return err
	}
	defer conn.Close()
	b, err := bus.New(conn, "nats")
	if err != nil {
		return err
	}
	for _, stream := range info.Streams {
		if err := visit(b, stream); err != nil {
			return fmt.Errorf("stream %s: %w", stream.Name, err)
		}
	}
	return nil
}

// keyedStore is a folder of NATS's, and the one key with which it is opened.
type keyedStore struct{ dir, key string }

// place is a stream, one of its messages or one of its consumers.
type place struct {
	stream   bus.Stream
	sequence uint64
	consumer string
}

func (p place) String() string {
	switch {
	case p.consumer != "":
		return fmt.Sprintf("consumer %s of %s", p.consumer, p.stream)
	case p.sequence != 0:
		return fmt.Sprintf("message %d of %s", p.sequence, p.stream)
	}
	return "stream " + string(p.stream)
}

// contents has a sum of what is at each place.
type contents map[place][16]byte

func (c contents) note(at place, parts ...any) {
	sum := sha256.Sum256(fmt.Appendln(nil, parts...))
	c[at] = [16]byte(sum[:])
}

// compare wants the copy to hold what the original does. Messages expire meanwhile, so the original is read before the
// copy and after it.
func compare(ctx context.Context, original, copied keyedStore) error {
	before, err := original.read(ctx)
	if err != nil {
		return err
	}
	converted, err := copied.read(ctx)
	if err != nil || maps.Equal(before, converted) {
		return err
	}
	after, err := original.read(ctx)
	if err != nil {
		return err
	}
	return errors.Join(converted.within(before, "the copy has added or changed"), after.within(converted, "the copy has lost or changed"))
}

func (c contents) within(other contents, otherwise string) error {
	for at, sum := range c {
		if other[at] != sum {
			return fmt.Errorf("%s %s", otherwise, at)
		}
	}
	return nil
}

func (s keyedStore) read(ctx context.Context) (contents, error) {
	found := contents{}
	err := eachStream(storeOptions(s.dir, s.key), func(b *bus.Bus, stream server.StreamDetail) error { return found.noteStream(ctx, b, stream) })
	return found, err
}

func (c contents) noteStream(ctx context.Context, b *bus.Bus, stream server.StreamDetail) error {
	name := bus.Stream(stream.Name)
	c.note(place{stream: name}, stream.Created.UnixNano(), stream.State.LastSeq)
	for _, consumer := range stream.Consumer {
		c.note(place{stream: name, consumer: consumer.Name}, consumer.Delivered.Stream, consumer.AckFloor.Stream)
	}
	handle := func(m bus.Message) error {
		c.note(place{stream: name, sequence: m.Sequence}, m.Subject, m.Header, sha256.Sum256(m.Data))
		return nil
	}
	bodyLost := func(m bus.Message, _ error) error { return handle(m) }
	_, err := b.Load(ctx, bus.Reader{Stream: name, SkipUnreadable: true, Handle: handle, BodyLost: bodyLost})
	return err
}

func sizeOf(dir string) (size uint64, err error) {
	err = fs.WalkDir(os.DirFS(dir), "jetstream", func(_ string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			size += uint64(info.Size())
		}
		return err
	})
	return size, err
}

func syncTree(dir string) error {
	return filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		return connect.SyncPath(path)
	})
}
