package source

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
)

const (
	helperPrefix = "docker-credential-"
	// loginLife is well below that of any cloud's token, since a helper does not say when its answer ends.
	loginLife = 5 * time.Minute
	// helperTime bounds one run, so that a helper that hangs does not keep the next fetch from trying.
	helperTime    = 30 * time.Second
	longestAnswer = 1 << 20
	// tokenUser is the user name with which a helper says that its secret is an identity token.
	tokenUser = "<token>"
)

// Find returns an error if the helper's program is not installed.
func (h Helper) Find() error {
	if _, err := exec.LookPath(helperPrefix + h.Name); err != nil {
		return fmt.Errorf("the credential helper %s%s is not on PATH", helperPrefix, h.Name)
	}
	return nil
}

// login is a helper's answer. It stays in memory, and is no part of any source's ID.
type login struct{ Username, Secret string }

// loginCache has one helper's last answer for one host.
type loginCache struct {
	// asking guards the fields below it.
	asking *semaphore.Weighted
	last   login
	until  time.Time
}

type loginKey struct{ helper, host string }

// logins runs the helpers.
type logins struct {
	helpers []Helper
	caches  sync.Map
	now     func() time.Time
}

// with runs a request, with a helper's login if it is to have one. Its error is fit to show.
func (l *logins) with(ctx context.Context, req Request, run func(Request) error) error {
	helper, host, withheld := helperFor(l.helpers, req)
	var cache *loginCache
	if helper != nil {
		stored, _ := l.caches.LoadOrStore(loginKey{helper.Name, dockerHost(host)}, &loginCache{asking: semaphore.NewWeighted(1)})
		cache = stored.(*loginCache)
		answer, err := cache.get(ctx, l.now(), func() (login, error) { return helper.ask(ctx, host) })
		if err != nil {
			return redact(fmt.Errorf("%s: the credential helper %s: %w", req.describe(), helper.Name, err), req.Access)
		}
		req.Access.Username, req.Access.Password, req.Access.identityToken = answer.Username, answer.Secret, answer.Username == tokenUser
	}
	err := run(req)
	switch {
	case err == nil:
		return nil
	case errors.Is(err, errRefused) && cache != nil:
		cache.forget(ctx)
	case errors.Is(err, errRefused) && withheld != nil:
		err = fmt.Errorf("%w; %w", err, withheld)
	}
	return explain(ctx, req, err)
}

// get has callers that come together share one run.
func (c *loginCache) get(ctx context.Context, now time.Time, ask func() (login, error)) (login, error) {
	if err := c.asking.Acquire(ctx, 1); err != nil {
		return login{}, err
	}
	defer c.asking.Release(1)
	if now.Before(c.until) {
		return c.last, nil
	}
	answer, err := ask()
	if err == nil {
		c.last, c.until = answer, now.Add(loginLife)
	}
	return answer, err
}

func (c *loginCache) forget(ctx context.Context) {
	if c.asking.Acquire(ctx, 1) == nil {
		c.last, c.until = login{}, time.Time{}
		c.asking.Release(1)
	}
}

// ask repeats nothing that the helper prints, since any of it may be secret.
func (h Helper) ask(ctx context.Context, host string) (login, error) {
	ctx, cancel := context.WithTimeout(ctx, helperTime)
	defer cancel()
	if dockerHost(host) == "docker.io" {
		host = "https://index.docker.io/v1/" // Docker files its hub under this name.
	}
	var printed boundedText
	cmd := exec.CommandContext(ctx, helperPrefix+h.Name, "get")
	cmd.Stdin, cmd.Stdout, cmd.WaitDelay = strings.NewReader(host), &printed, time.Second
	cmd.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "TENDER_") })
	var answer login
	switch err := cmd.Run(); {
	case ctx.Err() != nil:
		return login{}, errors.New("it has not answered in time")
	case err != nil:
		return login{}, fmt.Errorf("%w; to see why, run `echo %s | %s%s get` where the planner runs", err, host, helperPrefix, h.Name)
	case json.Unmarshal(printed, &answer) != nil || answer.Secret == "":
		return login{}, errors.New("its answer is not JSON with a Username and a Secret")
	}
	return answer, nil
}

type boundedText []byte

func (b *boundedText) Write(p []byte) (int, error) {
	if len(*b)+len(p) > longestAnswer {
		return 0, tooLarge(longestAnswer)
	}
	*b = append(*b, p...)
	return len(p), nil
}
