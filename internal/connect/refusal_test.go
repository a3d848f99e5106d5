package connect

import (
	"errors"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
)

func TestALoginThatNobodyAnswersSaysWhatMustRun(t *testing.T) {
	running, err := server.NewServer(&server.Options{
		Host: "127.0.0.1", Port: server.RANDOM_PORT, NoSigs: true, AuthTimeout: 5,
		// The first ping then comes at once, and not after two seconds.
		PingInterval: 10 * time.Millisecond, MaxPingsOut: 1_000_000,
		Users:       []*server.User{{Username: RootUser, Password: "root"}},
		AuthCallout: &server.AuthCallout{Issuer: "unused", AuthUsers: []string{RootUser}},
	})
	if err != nil {
		t.Fatal(err)
	}
	running.Start()
	defer running.Shutdown()
	if !running.ReadyForConnections(time.Minute) {
		t.Fatal("NATS does not start")
	}
	if _, err := Dial(Options{URL: running.ClientURL(), Token: NewSecret("ci")}); !errors.Is(err, errLoginUnanswered) {
		t.Errorf("got %v", err)
	}
}
