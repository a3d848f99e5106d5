package sender

import (
	"net/http"
	"regexp"
	"strconv"
	"strings"

	"github.com/tenderfleet/tender/services/status/internal/notify/message"
	"github.com/tenderfleet/tender/services/status/internal/outbound"
)

// Teams takes 28 KB, which it counts in UTF-16. These limits keep a card under that even if JSON escapes each character.
const (
	teamsTextLimit = 4000
	teamsLineLimit = 25
)

type teamsMessage struct {
	Type        string            `json:"type"`
	Attachments []teamsAttachment `json:"attachments"`
}

type teamsAttachment struct {
	ContentType string `json:"contentType"`
	Content     card   `json:"content"`
}

type card struct {
	Type    string        `json:"type"`
	Version string        `json:"version"`
	Body    []cardElement `json:"body"`
	Actions []cardElement `json:"actions"`
}

type cardElement struct {
	Type    string        `json:"type"`
	Text    string        `json:"text,omitempty"`
	Weight  string        `json:"weight,omitempty"`
	Color   string        `json:"color,omitempty"`
	Inlines []cardElement `json:"inlines,omitempty"`
	Title   string        `json:"title,omitempty"`
	URL     string        `json:"url,omitempty"`
}

func newTeams(s *settings) (Sender, error) {
	c := &chat{endpoint: endpoint{address: s.webhook("TEAMS_WEBHOOK_URL"), judge: judgeTeams}, compose: composeTeams}
	return c, c.open(s)
}

func composeTeams(m message.Message) []byte {
	colours := map[message.Tone]string{message.Fault: "Attention", message.Waiting: "Warning", message.Recovery: "Good"}
	content := card{
		Type: "AdaptiveCard", Version: "1.2",
		Body:    []cardElement{{Type: "TextBlock", Text: m.Title, Weight: "Bolder", Color: colours[m.Tone]}},
		Actions: []cardElement{{Type: "Action.OpenUrl", Title: linkLabel, URL: m.Link}},
	}
	// A TextBlock would read Markdown, and a TextRun does not.
	for _, line := range strings.SplitN(fit(m.Text(), teamsTextLimit), "\n", teamsLineLimit) {
		content.Body = append(content.Body, cardElement{Type: "RichTextBlock", Inlines: []cardElement{{Type: "TextRun", Text: line}}})
	}
	return encode(teamsMessage{Type: "message", Attachments: []teamsAttachment{{"application/vnd.microsoft.card.adaptive", content}}})
}

var teamsFailure = regexp.MustCompile(`returned HTTP error (\d{3})|delivery failed`)

// judgeTeams knows that a connector answers 200 for a message that Teams has refused, with the real code in its text.
func judgeTeams(answer outbound.Answer) *Refusal {
	if !answer.OK() || !teamsFailure.MatchString(answer.Body) {
		return judgeStatus(answer)
	}
	refusal := refusalOf(answer, "but the delivery failed")
	for _, found := range teamsFailure.FindAllStringSubmatch(answer.Body, -1) {
		if code, err := strconv.Atoi(found[1]); err == nil {
			refusal = refusalOf(answer, "but Teams itself answered "+outbound.Answer{Code: code}.Status())
			refusal.Final = code == http.StatusRequestEntityTooLarge
		}
	}
	return refusal
}
