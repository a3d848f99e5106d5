package agents

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/tenderfleet/tender/internal/limits"
	"github.com/tenderfleet/tender/internal/wire"
)

const (
	ping = "PING\r\n"
	pong = "PONG\r\n"
	crlf = "\r\n"
)

// violation is something that no agent of Tender's sends.
type violation string

func (v violation) Error() string { return string(v) }

func readLine(agent *bufio.Reader) (string, error) {
	line, err := agent.ReadSlice('\n')
	if errors.Is(err, bufio.ErrBufferFull) {
		return "", violation("a line is too long")
	}
	return string(line), err
}

// pass hands an agent's operations to NATS, with its own subjects in them. It calls wait with the size of each first, and
// always returns an error.
func pass(server io.Writer, agent *bufio.Reader, own wire.AgentLine, wait func(size int) error) error {
	for subscriptions := 0; ; {
		line, err := readLine(agent)
		if err != nil {
			return err
		}
		words := strings.Fields(line)
		body, err := bodyAfter(words)
		if err != nil {
			return err
		}
		if err := putSubject(words, own); err != nil {
			return err
		}
		if words[0] == "SUB" {
			subscriptions++
			if subscriptions > limits.AgentSubscriptions {
				return violation("too many subscriptions")
			}
		}
		if err := wait(len(line) + body); err != nil {
			return err
		}
		// The line is written anew, so that NATS cannot read it in another way.
		if _, err := io.WriteString(server, strings.Join(words, " ")+crlf); err != nil {
			return err
		}
		if err := passBody(server, agent, body); err != nil {
			return err
		}
	}
}

// bodyAfter is how many bytes follow an operation's line. A message has no headers and no reply subject.
func bodyAfter(words []string) (int, error) {
	if len(words) == 0 {
		return 0, violation("a line is empty")
	}
	switch operation, arguments := words[0], len(words)-1; {
	case operation == "PUB" && arguments == 2:
		size, err := strconv.ParseUint(words[2], 10, 31)
		if err != nil || size > wire.AgentFrameSize {
			return 0, violation(fmt.Sprintf("a message may have %d bytes", wire.AgentFrameSize))
		}
		return int(size) + len(crlf), nil
	case (operation == "PING" || operation == "PONG") && arguments == 0, operation == "SUB" && arguments == 2, operation == "UNSUB" && arguments <= 2:
		return 0, nil
	default:
		return 0, violation(fmt.Sprintf("an agent may not send %+.10q with %d arguments", operation, arguments))
	}
}

// putSubject replaces the subject of an operation that has one. NATS would refuse any other too, but would log each attempt.
func putSubject(words []string, own wire.AgentLine) error {
	switch operation := words[0]; {
	case operation == "PUB" && words[1] == wire.AgentUp:
		words[1] = own.Up
	case operation == "SUB" && words[1] == wire.AgentDown:
		words[1] = own.Down
	case operation == "PUB", operation == "SUB":
		return violation(fmt.Sprintf("an agent may not use the subject %+.40q", words[1]))
	}
	return nil
}

// passBody needs no buffer but the reader's.
func passBody(server io.Writer, agent *bufio.Reader, size int) error {
	for size > 0 {
		piece, err := agent.Peek(min(size, agent.Size()))
		if err != nil {
			return err
		}
		if _, err := server.Write(piece); err != nil {
			return err
		}
		size -= len(piece)
		_, _ = agent.Discard(len(piece)) // These bytes are in the buffer.
	}
	return nil
}
