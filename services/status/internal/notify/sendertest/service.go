package sendertest

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
)

// What the stand-ins take as right.
const (
	Token = "123456:token-that-must-not-show"
	// HookPath is that of each incoming webhook.
	HookPath = "/hooks/path-that-must-not-show"
	Channel  = "4242"
)

// Post is a message that a service has taken, as its readers get it.
type Post struct {
	Text string
	// Live is the part of it in which the service reads markup, mentions or links.
	Live string
}

// Reply is a service's answer.
type Reply struct {
	Code       int
	Body       string
	RetryAfter string
}

// Service is an HTTP server that keeps what it has taken.
type Service struct {
	*httptest.Server

	mu       sync.Mutex
	posts    []Post
	requests int
	planned  []Reply
}

// rules judge one request. Only a message that is taken has a Post.
type rules func(r *http.Request, body []byte) (*Post, Reply)

func serve(t *testing.T, judge rules) *Service {
	s := &Service{}
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		reply := s.handle(r, judge)
		if reply.RetryAfter != "" {
			w.Header().Set("Retry-After", reply.RetryAfter)
		}
		w.WriteHeader(reply.Code)
		fmt.Fprint(w, reply.Body)
	}))
	t.Cleanup(s.Close)
	return s
}

func (s *Service) handle(r *http.Request, judge rules) Reply {
	body, _ := io.ReadAll(r.Body)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests++
	if len(s.planned) > 0 {
		reply := s.planned[0]
		s.planned = s.planned[1:]
		return reply
	}
	if r.Method != http.MethodPost || r.Header.Get("Content-Type") != "application/json; charset=utf-8" || !json.Valid(body) {
		return Reply{Code: http.StatusUnsupportedMediaType}
	}
	post, reply := judge(r, body)
	if post != nil {
		s.posts = append(s.posts, *post)
	}
	return reply
}

// Plan has the next requests get these replies, whatever they hold.
func (s *Service) Plan(replies ...Reply) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.planned = append(s.planned, replies...)
}

// Posts are the messages taken so far.
func (s *Service) Posts() []Post {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.posts)
}

// Requests also counts those that were refused.
func (s *Service) Requests() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.requests
}

func refuse(code int, body string) (*Post, Reply) { return nil, Reply{Code: code, Body: body} }
