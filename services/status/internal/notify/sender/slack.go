package sender

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tenderfleet/tender/services/status/internal/notify/message"
	"github.com/tenderfleet/tender/services/status/internal/outbound"
)

// slackTextLimit is the most characters in a block's text.
const slackTextLimit = 3000

var (
	// slackMessageFaults are the errors that are one message's, and slackFaults those that a person can mend or that pass.
	slackMessageFaults = []string{"invalid_blocks", "invalid_blocks_format", "invalid_payload", "msg_too_long", "msg_blocks_too_long", "no_text"}
	slackFaults        = []string{
		"invalid_auth", "not_authed", "token_revoked", "token_expired", "account_inactive", "missing_scope", "invalid_token",
		"channel_not_found", "not_in_channel", "is_archived", "channel_is_archived", "restricted_action", "action_prohibited",
		"posting_to_general_channel_denied", "no_service", "no_service_id", "no_active_hooks", "no_team", "team_disabled",
		"ratelimited", "rate_limited", "message_limit_exceeded", "internal_error", "fatal_error", "service_unavailable",
	}
)

type slackMessage struct {
	Channel string `json:"channel,omitempty"`
	// Text shows in a phone's notification.
	Text        string       `json:"text"`
	Blocks      []slackBlock `json:"blocks"`
	Markdown    bool         `json:"mrkdwn"`
	Parse       string       `json:"parse"`
	UnfurlLinks bool         `json:"unfurl_links"`
	UnfurlMedia bool         `json:"unfurl_media"`
}

type slackBlock struct {
	Type string    `json:"type"`
	Text slackText `json:"text"`
}

type slackText struct {
	Type  string `json:"type"`
	Text  string `json:"text"`
	Emoji *bool  `json:"emoji,omitempty"`
}

func newSlack(s *settings) (Sender, error) {
	c, channel := &chat{}, ""
	isBot := s.usesBot("SLACK", "SLACK_CHANNEL_ID")
	if isBot {
		c.header, channel = bearer(s.token("SLACK_TOKEN")), s.word("SLACK_CHANNEL_ID")
		c.address = s.address("SLACK_API_URL", "https://slack.com/api").JoinPath("chat.postMessage")
	} else {
		c.address = s.webhook("SLACK_WEBHOOK_URL")
	}
	c.compose = func(m message.Message) []byte { return composeSlack(m, channel) }
	c.judge = func(answer outbound.Answer) *Refusal { return judgeSlack(answer, isBot) }
	return c, c.open(s)
}

func composeSlack(m message.Message, channel string) []byte {
	return encode(slackMessage{
		Channel: channel, Text: escapeSlack(heading(m) + ": " + m.Summary), Parse: "none",
		Blocks: []slackBlock{
			{"header", slackText{Type: "plain_text", Text: heading(m)}},
			{"section", slackText{Type: "plain_text", Text: escapeSlack(m.Text()), Emoji: new(false)}},
			{"section", slackText{Type: "mrkdwn", Text: "<" + escapeSlack(m.Link) + "|" + linkLabel + ">"}},
		},
	})
}

// escapeSlack escapes the three characters that Slack reads in any text, and cuts the result between two escapes.
func escapeSlack(text string) string {
	text = fit(strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace(text), slackTextLimit)
	if last := strings.LastIndex(text, "&"); last > strings.LastIndex(text, ";") {
		return text[:last] + "…"
	}
	return text
}

// judgeSlack reads both kinds of answer. The API says 200 with "ok": false, and a webhook has the error as its whole body.
func judgeSlack(answer outbound.Answer, isBot bool) *Refusal {
	reply := decode[struct {
		OK    bool
		Error string
	}](answer)
	if answer.OK() && (reply.OK || !isBot && reply.Error == "") {
		return nil
	}
	code := cmp.Or(reply.Error, strings.TrimSpace(answer.Body))
	final := slices.Contains(slackMessageFaults, code)
	if !final && !slices.Contains(slackFaults, code) {
		code = ""
	}
	if answer.OK() {
		code = cmp.Or(code, `without "ok": true`)
	}
	refusal := refusalOf(answer, code)
	refusal.Final = refusal.Final || final
	return refusal
}
