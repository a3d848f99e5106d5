package sandbox

import (
	"bufio"
	"fmt"
	"net"
	"strings"
	"testing"
)

func TestNATSAsksForItsTokenAndComesBackWhole(t *testing.T) {
	cluster, err := StartNATS(t.Context(), t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer cluster.Close()
	cluster.Close()
	for _, node := range cluster.Nodes {
		if err := node.Start(t.Context()); err != nil {
			t.Fatal(err)
		}
		for token, want := range map[string]string{cluster.Token: "PONG", "": "Authorization Violation", "wrong": "Authorization Violation"} {
			if got := greet(t, node.Address, token); !strings.Contains(got, want) {
				t.Errorf("%s answered the token %q with %q, want %q", node.Name, token, got, want)
			}
		}
	}
	if err := cluster.Await(t.Context()); err != nil {
		t.Error(err)
	}
}

func greet(t *testing.T, address, token string) string {
	t.Helper()
	connection, err := net.Dial("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	defer connection.Close()
	lines := bufio.NewScanner(connection)
	lines.Scan()
	fmt.Fprintf(connection, "CONNECT {\"verbose\": false, \"user\": \"tender\", \"pass\": %q}\r\nPING\r\n", token)
	lines.Scan()
	return lines.Text()
}
