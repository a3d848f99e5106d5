package sender

import (
	"cmp"
	"net/url"
	"unicode/utf16"

	"github.com/tenderfleet/tender/services/status/internal/notify/message"
	"github.com/tenderfleet/tender/services/status/internal/outbound"
)

// telegramTextLimit is the most characters in a message.
const telegramTextLimit = 4096

var (
	// telegramMessageFaults are the errors that are one message's, and telegramFaults those that a person can mend.
	telegramMessageFaults = []string{"message is too long", "message text is empty", "can't parse entities", "must be encoded in UTF-8"}
	telegramFaults        = []string{"chat not found", "upgraded to a supergroup", "bot was blocked", "bot was kicked", "bot is not a member", "not enough rights"}
)

type telegramMessage struct {
	ChatID   string           `json:"chat_id"`
	Text     string           `json:"text"`
	Entities []telegramEntity `json:"entities"`
	Preview  telegramPreview  `json:"link_preview_options"`
}

// telegramEntity formats a part of the text, which it measures in UTF-16.
type telegramEntity struct {
	Type   string `json:"type"`
	Offset int    `json:"offset"`
	Length int    `json:"length"`
}

type telegramPreview struct {
	Disabled bool `json:"is_disabled"`
}

func newTelegram(s *settings) (Sender, error) {
	token, chatID := s.token("TELEGRAM_TOKEN"), s.word("TELEGRAM_CHAT_ID")
	address := s.address("TELEGRAM_API_URL", "https://api.telegram.org").JoinPath("bot"+url.PathEscape(token), "sendMessage")
	c := &chat{endpoint: endpoint{address: address, judge: judgeTelegram}}
	c.compose = func(m message.Message) []byte { return composeTelegram(m, chatID) }
	return c, c.open(s)
}

// composeTelegram marks the text as preformatted. Anywhere else, Telegram finds mentions, commands and links by itself.
func composeTelegram(m message.Message, chatID string) []byte {
	units := func(text string) int { return len(utf16.Encode([]rune(text))) }
	title, link := heading(m), "\n"+m.Link
	text := fit(m.Text(), telegramTextLimit-len(title+"\n"+link))
	return encode(telegramMessage{
		ChatID: chatID, Text: title + "\n" + text + link, Preview: telegramPreview{Disabled: true},
		Entities: []telegramEntity{{"bold", 0, units(title)}, {"pre", units(title) + 1, units(text)}},
	})
}

func judgeTelegram(answer outbound.Answer) *Refusal {
	reply := decode[struct {
		OK          bool
		Description string
		Parameters  struct {
			RetryAfter float64 `json:"retry_after"`
		}
	}](answer)
	if answer.OK() && reply.OK {
		return nil
	}
	ofMessage := firstPhrase(reply.Description, telegramMessageFaults)
	reason := cmp.Or(ofMessage, firstPhrase(reply.Description, telegramFaults))
	if answer.OK() {
		reason = cmp.Or(reason, `without "ok": true`)
	}
	refusal := refusalOf(answer, reason)
	refusal.Final = refusal.Final || ofMessage != ""
	refusal.waitAtLeast(reply.Parameters.RetryAfter)
	return refusal
}
