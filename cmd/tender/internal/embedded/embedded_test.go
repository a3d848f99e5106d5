package embedded_test

import (
	"bytes"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/tenderfleet/tender/cmd/tender/internal/embedded"
	"github.com/tenderfleet/tender/cmd/tender/internal/embedded/embeddedtest"
	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/connect"
	"github.com/tenderfleet/tender/internal/store"
	"github.com/tenderfleet/tender/internal/wire"
)

func TestOnlyTheTokenOfTheHomeGetsIn(t *testing.T) {
	server := embeddedtest.Start(t)
	for _, token := range []string{"", "wrong"} {
		if _, err := connect.Dial(connect.Options{URL: server.URL(), Token: token}); !errors.Is(err, nats.ErrAuthorization) {
			t.Errorf("with the token %q: %v, want a refusal", token, err)
		}
	}
	conn, err := connect.Dial(connect.Options{Home: string(server.Home())})
	if err != nil {
		t.Fatal(err)
	}
	conn.Close()
	for name, want := range map[string]os.FileMode{".": 0o700, "token": 0o600} {
		if info, err := os.Stat(server.Home().Path(name)); err != nil || info.Mode().Perm() != want {
			t.Errorf("%s: %v, %v; want mode %v", name, info, err, want)
		}
	}
}

func TestRefusedStartsSayWhyAndLeaveTheRunningServerAlone(t *testing.T) {
	running := embeddedtest.Start(t)
	spare := connect.Home(t.TempDir())
	file := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(file, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	for want, config := range map[string]embedded.Config{
		"another `tender up` is running": {Home: running.Home()},
		"the port is in use":             {Home: spare, Listen: strings.TrimPrefix(running.URL(), "nats://")},
		"write host:port":                {Home: spare, Listen: "4222"},
		"make TENDER_HOME":               {Home: connect.Home(file)},
	} {
		if _, err := embedded.Start(config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	conn, err := connect.Dial(connect.Options{Home: string(running.Home())})
	if err != nil {
		t.Fatal(err)
	}
	conn.Close()
	server, err := embedded.Start(embedded.Config{Home: spare})
	if err != nil {
		t.Fatalf("a failed start kept its home: %v", err)
	}
	server.Close()
}

func TestAStoppedServerSaysHowToStartIt(t *testing.T) {
	server := embeddedtest.Start(t)
	options := connect.Options{Home: string(server.Home())}
	server.Close()
	_, afterStop := connect.Dial(options)
	// A kill leaves the address behind.
	if err := server.Home().SetURL(server.URL()); err != nil {
		t.Fatal(err)
	}
	_, afterKill := connect.Dial(options)
	for _, err := range []error{afterStop, afterKill} {
		if err == nil || !strings.Contains(err.Error(), "start one with `tender up`") {
			t.Errorf("got %v", err)
		}
	}
}

func TestAGivenTokenReplacesTheHomesOwn(t *testing.T) {
	first := embeddedtest.Start(t)
	first.Close()
	server, err := embedded.Start(embedded.Config{Home: first.Home(), Token: "chosen", Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	for _, options := range []connect.Options{{URL: server.URL(), Token: "chosen"}, {Home: string(server.Home())}} {
		conn, err := connect.Dial(options)
		if err != nil {
			t.Fatal(err)
		}
		conn.Close()
	}
}

func TestAStoreInTheClearIsKeptAndEncrypted(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	home, text := connect.Home(t.TempDir()), []byte("correct-horse-battery-staple")
	plain, err := server.NewServer(&server.Options{DontListen: true, NoSigs: true, JetStream: true, StoreDir: home.Path("store")})
	check(err)
	plain.Start()
	conn, err := connect.DialInProcess(plain, "")
	check(err)
	b, err := store.Open(t.Context(), conn, "test")
	check(err)
	check(b.PutBlobs(t.Context(), text))
	conn.Close()
	plain.Shutdown()
	plain.WaitForShutdown()
	inTheClear := func() bool {
		content, err := os.ReadFile(home.Path("store/jetstream/$G/streams/TENDER_BLOBS/msgs/1.blk"))
		check(err)
		return bytes.Contains(content, text)
	}
	before := inTheClear()

	running, err := embedded.Start(embedded.Config{Home: home})
	check(err)
	defer running.Close()
	b, err = bus.New(embeddedtest.Connect(t, running), "test")
	check(err)
	_, err = b.Blob(t.Context(), wire.Sum(text))
	check(err)
	if !before || inTheClear() {
		t.Errorf("in the clear: %v before, %v after", before, inTheClear())
	}
}
