package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/pkg/browser"

	"github.com/tenderfleet/tender/internal/client"
	"github.com/tenderfleet/tender/pkg/contract"
)

const loginPatience = 10 * time.Minute

// getCode has the user sign in with a browser, here or on another machine.
func (a *app) getCode(ctx context.Context, gateway client.SignIn, flags loginFlags) (request contract.SignInFinish, err error) {
	start := contract.SignInStart{Provider: flags.provider, Return: contract.ReturnToPage}
	if start.Provider == "" {
		if start.Provider, err = onlyProvider(ctx, gateway); err != nil {
			return request, err
		}
	}
	var loopback net.Listener
	if !flags.noBrowser {
		if loopback, err = net.Listen("tcp", "127.0.0.1:0"); err != nil {
			return request, fmt.Errorf("%w; try --no-browser", err)
		}
		defer loopback.Close()
		start.Return = strconv.Itoa(loopback.Addr().(*net.TCPAddr).Port)
	}
	started, err := gateway.Start(ctx, start)
	if err != nil {
		return request, err
	}
	if page, err := url.Parse(started.URL); err != nil || page.Scheme != "https" && page.Scheme != "http" {
		return request, errors.New("the gateway names no web page to sign in at")
	}
	answers := make(chan url.Values, 1)
	if flags.noBrowser {
		fmt.Fprintf(a.stderr, "Open this address in a browser on any machine:\n\n  %s\n\nThen paste the line that its last page shows: ", started.URL)
		go func() { answers <- readAnswer(a.stdin) }()
	} else {
		fmt.Fprintf(a.stderr, "Sign in at this address. If this machine has no browser, run `tender login --no-browser`.\n\n  %s\n\n", started.URL)
		server := &http.Server{Handler: answerTaker(started.State, answers), ReadHeaderTimeout: 10 * time.Second}
		go func() { _ = server.Serve(loopback) }() // It ends with the listener.
		browser.Stdout, browser.Stderr = nil, nil
		go func() { _ = browser.OpenURL(started.URL) }() // The address is printed in any case.
	}
	select {
	case answer := <-answers:
		request = contract.SignInFinish{Provider: start.Provider, Code: answer.Get("code"), Verifier: started.Verifier}
		return request, checkAnswer(answer, started.State)
	case <-time.After(loginPatience):
		return request, fmt.Errorf("nobody has signed in within %s", loginPatience)
	case <-ctx.Done():
		return request, ctx.Err()
	}
}

func onlyProvider(ctx context.Context, gateway client.SignIn) (string, error) {
	providers, err := gateway.Providers(ctx)
	switch {
	case err != nil:
		return "", err
	case len(providers.Items) == 0:
		return "", errors.New("this Tender has no identity provider at which people sign in; ask an admin for a token")
	case len(providers.Items) > 1:
		return "", fmt.Errorf("choose with --provider: %s", strings.Join(providers.Items, ", "))
	}
	return providers.Items[0], nil
}

// readAnswer leaves what it cannot read to checkAnswer, which then finds no state.
func readAnswer(from io.Reader) url.Values {
	lines := bufio.NewScanner(from)
	for lines.Scan() {
		if line := strings.TrimSpace(lines.Text()); line != "" {
			answer, _ := url.ParseQuery(line)
			return answer
		}
	}
	return nil
}

// answerTaker waits for the browser of this sign-in. Any other program or page on the machine may call it too.
func answerTaker(state string, answers chan<- url.Values) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		answer := r.URL.Query()
		if answer.Get("state") != state {
			http.Error(w, "This is not the sign-in that `tender login` waits for.", http.StatusBadRequest)
			return
		}
		const page = "You can close this tab. The terminal says whether you are signed in.\n"
		// With its length, the page is whole before the command ends.
		w.Header().Set("Content-Length", strconv.Itoa(len(page)))
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		fmt.Fprint(w, page)
		_ = http.NewResponseController(w).Flush()
		select {
		case answers <- answer:
		default:
		}
	}
}

func checkAnswer(answer url.Values, state string) error {
	switch {
	case answer.Get("state") != state:
		return errors.New("that is not the whole line of this sign-in's last page; run `tender login` again")
	case answer.Get("code") == "":
		return fmt.Errorf("the identity provider has refused: %s", oneLine(joinSome(": ", answer.Get("error"), answer.Get("error_description"))))
	}
	return nil
}
