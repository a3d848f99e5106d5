package sandbox

import (
	"context"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// Mode is how a Proxy treats connections.
type Mode int

// The modes.
const (
	// Pass forwards to the target.
	Pass Mode = iota
	// Refuse resets each connection at once. The port stays bound, so that nobody else can take it meanwhile.
	Refuse
	// Hang accepts connections and never answers, on open connections either.
	Hang
	// Stall holds all bytes back, and loses none if Pass follows.
	Stall
)

// Proxy is a TCP proxy on loopback that can fail, or lead somewhere else.
type Proxy struct {
	listener net.Listener
	accepted atomic.Int64
	dropped  atomic.Int64
	passed   atomic.Int64
	running  sync.WaitGroup

	mu     sync.Mutex
	mode   Mode
	target string
	delay  time.Duration
	// switched is closed at the next switch.
	switched chan struct{}
	// era ends, and every open connection with it, at a switch.
	era    context.Context
	endEra context.CancelFunc
}

// NewProxy starts a proxy that passes connections to the target, a host and port.
func NewProxy(target string) (*Proxy, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	p := &Proxy{listener: listener, target: target, switched: make(chan struct{})}
	p.era, p.endEra = context.WithCancel(context.Background())
	p.running.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			p.accepted.Add(1)
			p.running.Go(func() { p.serve(client.(*net.TCPConn)) })
		}
	})
	return p, nil
}

// Address is the proxy's host and port.
func (p *Proxy) Address() string { return p.listener.Addr().String() }

// Accepted counts the connections so far.
func (p *Proxy) Accepted() int { return int(p.accepted.Load()) }

// Dropped counts the bytes that have arrived under Hang on connections that were open before.
func (p *Proxy) Dropped() int { return int(p.dropped.Load()) }

// Passed counts the bytes that have been forwarded, both ways.
func (p *Proxy) Passed() int { return int(p.passed.Load()) }

// SetDelay holds up each read of 32 KiB at most, and so also limits throughput. For latency alone there is SlowLink.
func (p *Proxy) SetDelay(delay time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.delay = delay
}

// Set switches the mode. Open connections fall silent under Hang, outlast a Stall, and are otherwise closed.
func (p *Proxy) Set(mode Mode) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if resumed := p.mode == Stall && mode == Pass; mode != Hang && mode != Stall && !resumed {
		p.dropConnections()
	}
	close(p.switched)
	p.mode, p.switched = mode, make(chan struct{})
}

// PointAt closes open connections and leads new ones to another target.
func (p *Proxy) PointAt(target string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.target = target
	p.dropConnections()
}

// Close stops the proxy and closes its connections.
func (p *Proxy) Close() {
	p.listener.Close()
	p.Set(Refuse)
	p.running.Wait()
}

func (p *Proxy) dropConnections() {
	p.endEra()
	p.era, p.endEra = context.WithCancel(context.Background())
}

func (p *Proxy) serve(client *net.TCPConn) {
	defer client.Close()
	p.mu.Lock()
	mode, target, era := p.mode, p.target, p.era
	p.mu.Unlock()
	if mode == Refuse {
		_ = client.SetLinger(0) // At worst the client sees a close instead of a reset.
		return
	}
	defer context.AfterFunc(era, func() { client.Close() })()
	if mode == Hang {
		_, _ = io.Copy(io.Discard, client)
		return
	}
	server, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	p.running.Go(func() { p.forward(era, server, client) })
	p.forward(era, client, server)
}

// forward copies until either side ends, and drops what arrives under Hang.
func (p *Proxy) forward(era context.Context, to, from net.Conn) {
	defer to.Close()
	buffer := make([]byte, 32<<10)
	for {
		n, err := from.Read(buffer)
		hanging := p.holdUp(era) == Hang
		if err != nil || era.Err() != nil {
			return
		}
		if hanging {
			p.dropped.Add(int64(n))
			continue
		}
		if _, err := to.Write(buffer[:n]); err != nil {
			return
		}
		p.passed.Add(int64(n))
	}
}

// holdUp waits out the delay and any Stall, and returns the mode after that.
func (p *Proxy) holdUp(era context.Context) Mode {
	for {
		p.mu.Lock()
		mode, delay, switched := p.mode, p.delay, p.switched
		p.mu.Unlock()
		if mode != Stall {
			time.Sleep(delay)
			return mode
		}
		select {
		case <-switched:
		case <-era.Done():
			return mode
		}
	}
}
