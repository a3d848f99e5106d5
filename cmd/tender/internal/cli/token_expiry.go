package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/tenderfleet/tender/internal/client"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

var daysAndRest = regexp.MustCompile(`^(\d{1,5})d(\d.*)?$`)

// parseExpiry reads --expires. The store keeps whole seconds, so a time is rounded up.
func parseExpiry(text string, now time.Time) (*metav1.Time, error) {
	if text == "" {
		return nil, nil
	}
	end, understood := readExpiry(strings.TrimSpace(text), now.UTC())
	switch {
	case !understood:
		return nil, fmt.Errorf("--expires %q: write a time such as 90d or 12h, a date such as 2030-01-31, or both as in 2030-01-31T18:00:00Z", text)
	case !end.After(now):
		return nil, fmt.Errorf("--expires %s is not in the future", text)
	}
	return &metav1.Time{Time: end.Add(time.Second - 1).Truncate(time.Second).UTC()}, nil
}

func readExpiry(text string, now time.Time) (end time.Time, understood bool) {
	for _, layout := range []string{time.DateOnly, time.RFC3339} {
		if end, err := time.Parse(layout, text); err == nil {
			return end, true
		}
	}
	if parts := daysAndRest.FindStringSubmatch(text); parts != nil {
		days, _ := strconv.Atoi(parts[1]) // The pattern allows only digits.
		now, text = now.AddDate(0, 0, days), "0s"+parts[2]
	}
	lifetime, err := time.ParseDuration(text)
	return now.Add(lifetime), err == nil
}

func expiry(token *api.Token, now time.Time) string {
	switch {
	case token.Spec.Expires == nil:
		return "never"
	case token.Spec.CheckExpiry(now) != nil:
		return "expired"
	}
	return "in " + duration.HumanDuration(token.Spec.Expires.Sub(now))
}

func lastUse(token *api.Token, now time.Time) string {
	if token.Status.LastUsed == nil {
		return ""
	}
	return age(*token.Status.LastUsed, now) + " ago"
}

// expiryNotice is how long before a token's end, and after it, `tender status` tells of that.
const expiryNotice = 14 * 24 * time.Hour

// readableTokens returns none to anybody but an admin. The fleet's status does not fail for want of them.
func readableTokens(ctx context.Context, c *client.Client) (tokens []api.Token) {
	items, _, _ := list(ctx, c, contract.ListQuery{Kind: api.KindToken})
	for _, each := range items {
		var token api.Token
		if json.Unmarshal(each.json, &token) == nil {
			tokens = append(tokens, token)
		}
	}
	return tokens
}

// expiries begins with the tokens whose end is nearest to now.
func (p *page) expiries(tokens []api.Token) {
	distance := func(token api.Token) time.Duration { return token.Spec.Expires.Sub(p.now).Abs() }
	tokens = slices.DeleteFunc(tokens, func(token api.Token) bool { return token.Spec.Expires == nil || distance(token) > expiryNotice })
	if len(tokens) == 0 {
		return
	}
	slices.SortStableFunc(tokens, func(a, b api.Token) int { return cmp.Compare(distance(a), distance(b)) })
	p.gap()
	shown := p.rowsToShow(len(tokens), screenNames)
	for _, token := range tokens[:shown] {
		if token.Spec.CheckExpiry(p.now) != nil {
			p.sentence(0, "The token %s expired %s ago.", token.Name, age(*token.Spec.Expires, p.now))
		} else {
			p.sentence(0, "The token %s expires %s.", token.Name, expiry(&token, p.now))
		}
	}
	if shown < len(tokens) {
		p.sentence(0, "`tender token list` has %d more like that.", len(tokens)-shown)
	}
	p.sentence(0, "`tender token create --replace` renews a token, and `tender token revoke` removes it.")
}
