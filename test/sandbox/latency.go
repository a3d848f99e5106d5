package sandbox

import (
	"net"
	"sync"
	"time"
)

// SlowLink is a TCP proxy on loopback that adds to the time of each round trip, and does not limit throughput.
type SlowLink struct {
	listener net.Listener
	running  sync.WaitGroup
}

// NewSlowLink starts a link to the target, a host and port.
func NewSlowLink(target string, roundTrip time.Duration) (*SlowLink, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	l := &SlowLink{listener: listener}
	l.running.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			server, err := net.Dial("tcp", target)
			if err != nil {
				client.Close()
				continue
			}
			go delay(server, client, roundTrip/2)
			go delay(client, server, roundTrip/2)
		}
	})
	return l, nil
}

// Address is the link's host and port.
func (l *SlowLink) Address() string { return l.listener.Addr().String() }

// Close takes no more connections. Those that are open last until either end closes.
func (l *SlowLink) Close() {
	l.listener.Close()
	l.running.Wait()
}

// delay goes on reading while earlier bytes wait, so that their delays do not add up.
func delay(to, from net.Conn, by time.Duration) {
	type packet struct {
		data []byte
		due  time.Time
	}
	underWay := make(chan packet, 256)
	go func() {
		defer close(underWay)
		for buffer := make([]byte, 16<<10); ; {
			n, err := from.Read(buffer)
			if err != nil {
				return
			}
			underWay <- packet{append([]byte(nil), buffer[:n]...), time.Now().Add(by)}
		}
	}()
	defer to.Close()
	for p := range underWay {
		time.Sleep(time.Until(p.due))
		if _, err := to.Write(p.data); err != nil {
			from.Close()
		}
	}
}
