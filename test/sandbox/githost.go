package sandbox

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"
)

// Push sends a push webhook as GitHub does, and returns the answer's status code.
func Push(ctx context.Context, url, secret string) (int, error) {
	const body = `{"ref":"refs/heads/main"}`
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(body))
	return PostHook(ctx, url, body, http.Header{"X-Github-Event": {"push"}, "X-Hub-Signature-256": {"sha256=" + hex.EncodeToString(mac.Sum(nil))}})
}

// PostHook sends any webhook, and returns the answer's status code.
func PostHook(ctx context.Context, url, body string, header http.Header) (int, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, strings.NewReader(body))
	if err != nil {
		return 0, err
	}
	request.Header = header
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, err
	}
	return response.StatusCode, response.Body.Close()
}

// CommitStatus is one status of a commit.
type CommitStatus struct {
	State       string `json:"state"`
	Context     string `json:"context"`
	Description string `json:"description"`
}

// StatusAPI is a mock of the commit statuses of GitHub Enterprise and of GitLab, for the repository at GitPath. It refuses
// what they refuse.
type StatusAPI struct {
	*http.ServeMux

	token    string
	mu       sync.Mutex
	statuses map[string][]CommitStatus
}

// NewStatusAPI lets in the holder of a token.
func NewStatusAPI(token string) *StatusAPI {
	s := &StatusAPI{ServeMux: http.NewServeMux(), token: token, statuses: map[string][]CommitStatus{}}
	s.HandleFunc("POST /api/v3/repos"+GitPath+"/statuses/{hash}", s.handler(refuseAsGitHub))
	s.HandleFunc("POST /api/v4/projects"+GitPath+"/statuses/{hash}", s.handler(refuseAsGitLab))
	return s
}

// Of lists a commit's statuses, the oldest first.
func (s *StatusAPI) Of(hash string) []CommitStatus {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.statuses[hash])
}

// statusRule returns a code of 0 for a status that it takes.
type statusRule func(status CommitStatus, earlier []CommitStatus) (code int, reason string)

func (s *StatusAPI) handler(refuse statusRule) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		if r.Header.Get("Authorization") != "Bearer "+s.token {
			http.Error(w, "Bad credentials", http.StatusUnauthorized)
			return
		}
		var status CommitStatus
		hash := r.PathValue("hash")
		if json.NewDecoder(r.Body).Decode(&status) != nil || len(hash) != 40 {
			http.Error(w, "Bad request", http.StatusBadRequest)
			return
		}
		if code, reason := refuse(status, s.statuses[hash]); code != 0 {
			http.Error(w, reason, code)
			return
		}
		s.statuses[hash] = append(s.statuses[hash], status)
		w.WriteHeader(http.StatusCreated)
	}
}

func refuseAsGitHub(status CommitStatus, _ []CommitStatus) (int, string) {
	fourBytes := strings.ContainsFunc(status.Description, func(r rune) bool { return utf8.RuneLen(r) == 4 })
	if !slices.Contains([]string{"error", "failure", "pending", "success"}, status.State) || fourBytes || utf8.RuneCountInString(status.Description) > 140 {
		return http.StatusUnprocessableEntity, "Validation Failed"
	}
	return 0, ""
}

func refuseAsGitLab(status CommitStatus, earlier []CommitStatus) (int, string) {
	switch {
	case !slices.Contains([]string{"pending", "running", "success", "failed", "canceled", "skipped"}, status.State):
		return http.StatusBadRequest, "state does not have a valid value"
	case status.State == "running" && len(earlier) > 0 && earlier[len(earlier)-1].State == "running":
		return http.StatusBadRequest, "Cannot transition status via :run from :running"
	}
	return 0, ""
}
