package agentlink

import (
	"context"
	"errors"
	"sync"
	"time"
)

// Questions matches answers to the questions of one side of a session. It is safe for concurrent use.
type Questions struct {
	link *Link
	// ended is closed when the session is over.
	ended <-chan struct{}

	mu   sync.Mutex
	last ID
	open map[ID]chan *Answer
}

// NewQuestions returns one with no open question.
func NewQuestions(link *Link, ended <-chan struct{}) *Questions {
	return &Questions{link: link, ended: ended, open: map[ID]chan *Answer{}}
}

// NextID returns one that no offer or question of this side has had.
func (q *Questions) NextID() ID {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.last++
	return q.last
}

// Ask gives the question an ID unless it has one.
func (q *Questions) Ask(ctx context.Context, question Question) (*Answer, error) {
	if question.ID == 0 {
		question.ID = q.NextID()
	}
	if deadline, limited := ctx.Deadline(); limited {
		question.Wait = max(time.Until(deadline), 1)
	}
	answered := make(chan *Answer, 1)
	q.mu.Lock()
	q.open[question.ID] = answered
	q.mu.Unlock()
	defer q.close(question.ID)
	q.link.Send(Message{Question: &question})
	select {
	case answer := <-answered:
		if answer.Error != "" {
			return nil, errors.New(answer.Error)
		}
		return answer, nil
	case <-q.ended:
		return nil, ErrBroken
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// Take passes over an answer for which nobody waits.
func (q *Questions) Take(answer *Answer) {
	if answered := q.close(answer.For); answered != nil {
		answered <- answer
	}
}

func (q *Questions) close(id ID) chan *Answer {
	q.mu.Lock()
	defer q.mu.Unlock()
	answered := q.open[id]
	delete(q.open, id)
	return answered
}
