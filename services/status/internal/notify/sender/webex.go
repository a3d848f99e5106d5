package sender

import (
	"github.com/tenderfleet/tender/services/status/internal/notify/message"
	"github.com/tenderfleet/tender/services/status/internal/outbound"
)

// webexTextLimit is well under Webex's 7,439 bytes, since the HTML that it makes of the text is limited too.
const webexTextLimit = 4000

const webexTooLong = "length limit"

type webexMessage struct {
	RoomID   string `json:"roomId,omitempty"`
	Markdown string `json:"markdown"`
}

func newWebex(s *settings) (Sender, error) {
	c, room := &chat{endpoint: endpoint{judge: judgeWebex}}, ""
	if s.usesBot("WEBEX", "WEBEX_ROOM_ID") {
		c.header, room = bearer(s.token("WEBEX_TOKEN")), s.word("WEBEX_ROOM_ID")
		c.address = s.address("WEBEX_API_URL", "https://webexapis.com/v1").JoinPath("messages")
	} else {
		c.address = s.webhook("WEBEX_WEBHOOK_URL")
	}
	c.compose = func(m message.Message) []byte {
		return encode(webexMessage{RoomID: room, Markdown: "**" + heading(m) + "**\n\n" + fenced(m, webexTextLimit)})
	}
	return c, c.open(s)
}

func judgeWebex(answer outbound.Answer) *Refusal {
	if answer.OK() {
		return nil
	}
	phrase := firstPhrase(answer.Body, []string{webexTooLong, "Could not find a room", "requires a valid access token"})
	refusal := refusalOf(answer, phrase)
	refusal.Final = refusal.Final || phrase == webexTooLong
	return refusal
}
