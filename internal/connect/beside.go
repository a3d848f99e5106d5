package connect

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/url"
	"time"

	"github.com/nats-io/nats.go"
)

// Beside opens a bare connection to the server that conn is connected to, with the same TLS. The server's INFO is read, so
// it waits for a CONNECT. The connection's deadline is set.
func Beside(conn *nats.Conn, deadline time.Time) (net.Conn, error) {
	socket, host, err := dialBeside(conn)
	if err != nil {
		return nil, err
	}
	greeted, err := readGreeting(socket, host, &conn.Opts, deadline)
	if err != nil {
		socket.Close()
		return nil, err
	}
	return greeted, nil
}

func dialBeside(conn *nats.Conn) (socket net.Conn, host string, err error) {
	if server := conn.Opts.InProcessServer; server != nil {
		socket, err = server.InProcessConn()
		return socket, "", err
	}
	address, err := url.Parse(conn.ConnectedUrl())
	if err != nil || address.Host == "" {
		return nil, "", errors.New("there is no connection to NATS")
	}
	dialer := conn.Opts.CustomDialer
	if dialer == nil {
		dialer = &net.Dialer{Timeout: dialTimeout}
	}
	socket, err = dialer.Dial("tcp", address.Host)
	return socket, address.Hostname(), err
}

func readGreeting(socket net.Conn, host string, options *nats.Options, deadline time.Time) (net.Conn, error) {
	if err := socket.SetDeadline(deadline); err != nil {
		return nil, err
	}
	// The server says no more until it gets the CONNECT, so the reader takes nothing else.
	line, err := bufio.NewReader(socket).ReadBytes('\n')
	if err != nil {
		return nil, err
	}
	var info struct {
		TLSRequired bool `json:"tls_required"`
	}
	if err := json.Unmarshal(bytes.TrimPrefix(line, []byte("INFO")), &info); err != nil {
		return nil, fmt.Errorf("NATS has greeted with %.100q", line)
	}
	if !info.TLSRequired && !options.Secure {
		return socket, nil
	}
	config, err := tlsOf(options, host)
	if err != nil {
		return nil, err
	}
	return tls.Client(socket, config), nil
}

func tlsOf(options *nats.Options, host string) (config *tls.Config, err error) {
	if config = options.TLSConfig.Clone(); config == nil {
		config = &tls.Config{MinVersion: tls.VersionTLS12}
	}
	config.ServerName = host
	if options.TLSCertCB != nil {
		certificate, err := options.TLSCertCB()
		if err != nil {
			return nil, err
		}
		config.Certificates = []tls.Certificate{certificate}
	}
	if options.RootCAsCB != nil {
		config.RootCAs, err = options.RootCAsCB()
	}
	return config, err
}
