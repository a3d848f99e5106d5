package auth

import (
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
)

// serveShipped runs one node with an edited deploy/nats/nats.conf, and with a callout that knows nobody. Each password is "secret".
func serveShipped(t *testing.T, edits *strings.Replacer) (login func(user string) (*nats.Conn, error)) {
	folder := t.TempDir()
	path := filepath.Join(folder, "nats.conf")
	text := edits.Replace(string(must(os.ReadFile("../../deploy/nats/nats.conf"))))
	if err := errors.Join(os.CopyFS(folder, os.DirFS("../../deploy/nats")), os.WriteFile(path, []byte(text), 0o600)); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"NATS_NAME", "NATS_TOKEN", "NATS_STORE_KEY", "NATS_ROUTE_PASSWORD"} {
		t.Setenv(name, "secret")
	}
	t.Setenv("NATS_ROUTES", "[]")
	options := must(server.ProcessConfigFile(path))
	options.Host, options.Port, options.HTTPPort, options.Cluster = "127.0.0.1", server.RANDOM_PORT, 0, server.ClusterOpts{}
	options.JetStream, options.NoSigs, options.DisableShortFirstPing, options.AuthTimeout = false, true, true, 60
	running := must(server.NewServer(options))
	running.Start()
	t.Cleanup(running.Shutdown)
	if !running.ReadyForConnections(time.Minute) {
		t.Fatal("NATS does not start")
	}
	login = func(user string) (*nats.Conn, error) {
		conn, err := nats.Connect(running.ClientURL(), nats.UserInfo(user, "secret"), nats.NoReconnect(), nats.Timeout(time.Minute),
			nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))
		t.Cleanup(conn.Close)
		return conn, err
	}
	t.Cleanup(must(AnswerLogins(must(login(CalloutUser)), slog.New(slog.DiscardHandler), nobody{})))
	return login
}

// The issuer's key is public, so whoever hears a request can answer it.
func TestNoAddedUserHearsTheCallout(t *testing.T) {
	login := serveShipped(t, strings.NewReplacer(
		"users: [{user: tender,", "users: [{user: own, password: secret}, {user: tender,",
		"users: [{\n", `users: [{user: plain, password: secret}, {user: monitor, password: secret, permissions: {subscribe: {deny: ["$SYS.REQ.USER.AUTH"]}}}, {`+"\n",
		"auth_users: [", "auth_users: [monitor, ",
	))
	if _, err := login("plain"); !errors.Is(err, nats.ErrAuthorization) {
		t.Errorf("a user that is added to the system account logs in: %v", err)
	}
	for _, user := range []string{"own", "monitor"} {
		conn := must(login(user))
		heard := must(conn.SubscribeSync("$SYS.REQ.USER.>"))
		if err := conn.Flush(); err != nil {
			t.Fatal(err)
		}
		if _, err := login("stranger"); !errors.Is(err, nats.ErrAuthorization) {
			t.Errorf("a stranger logs in: %v", err)
		}
		err := conn.Flush()
		if count, _, _ := heard.Pending(); err != nil || count > 0 {
			t.Errorf("%s has heard %d logins: %v", user, count, err)
		}
	}
}
