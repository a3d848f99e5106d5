package client

import (
	"errors"
	"fmt"

	"github.com/nats-io/nats.go"

	"github.com/tenderfleet/tender/internal/connect"
)

// DialStore connects an admin to the streams themselves, whatever state they are in. The caller closes the connection.
func DialStore(o connect.Options) (*nats.Conn, error) {
	if o.Server != "" {
		return nil, errors.New("the gateway gives no access to the store; run this with --home or --nats")
	}
	c, err := dialNATS(o)
	if err != nil {
		return nil, err
	}
	if role := c.login.confined; role != "" {
		c.Close()
		return nil, deniedError(fmt.Sprintf("the token is a %s's, and only an admin may back up or restore", role))
	}
	return c.bus.Conn(), nil
}
