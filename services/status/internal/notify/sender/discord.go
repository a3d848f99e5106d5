package sender

import (
	"fmt"
	"net/http"
	"strconv"

	"github.com/tenderfleet/tender/services/status/internal/notify/message"
	"github.com/tenderfleet/tender/services/status/internal/outbound"
)

// discordTextLimit is the most characters in an embed's description.
const discordTextLimit = 4096

// discordFaults has the codes of Discord's errors. A final one is a single message's.
var discordFaults = map[int]struct {
	text  string
	final bool
}{
	10003:  {"unknown channel", false},
	10015:  {"unknown webhook", false},
	50001:  {"missing access", false},
	50013:  {"missing permissions", false},
	50027:  {"invalid webhook token", false},
	40005:  {"too large", true},
	50006:  {"empty message", true},
	50035:  {"invalid form body", true},
	200000: {"blocked by moderation", true},
	240000: {"blocked for a harmful link", true},
}

type discordMessage struct {
	Embeds          []discordEmbed  `json:"embeds"`
	AllowedMentions discordMentions `json:"allowed_mentions"`
}

type discordEmbed struct {
	Title       string `json:"title"`
	Description string `json:"description"`
	Color       int    `json:"color"`
}

type discordMentions struct {
	Parse []string `json:"parse"`
}

func newDiscord(s *settings) (Sender, error) {
	// Discord's firewall may block a client that names itself in another form.
	header := http.Header{"User-Agent": {"DiscordBot (https://github.com/tenderfleet/tender, 1)"}}
	c := &chat{endpoint: endpoint{header: header, judge: judgeDiscord}, compose: composeDiscord}
	if s.usesBot("DISCORD", "DISCORD_CHANNEL_ID") {
		header.Set("Authorization", "Bot "+s.token("DISCORD_TOKEN"))
		channel := s.optional("DISCORD_CHANNEL_ID")
		if _, err := strconv.ParseUint(channel, 10, 63); err != nil {
			s.needs("the key DISCORD_CHANNEL_ID, with a number in it")
		}
		c.address = s.address("DISCORD_API_URL", "https://discord.com/api/v10").JoinPath("channels", channel, "messages")
		return c, c.open(s)
	}
	c.address = s.webhook("DISCORD_WEBHOOK_URL")
	// Without wait, Discord answers 204 before it knows whether it will keep the message.
	query := c.address.Query()
	query.Set("wait", "true")
	c.address.RawQuery = query.Encode()
	return c, c.open(s)
}

// composeDiscord puts the link into the text. As the embed's url, one whose host has no dot would be refused.
func composeDiscord(m message.Message) []byte {
	colours := map[message.Tone]int{message.Routine: 0x3b82f6, message.Fault: 0xdc2626, message.Waiting: 0xeab308, message.Recovery: 0x16a34a}
	return encode(discordMessage{
		Embeds:          []discordEmbed{{Title: m.Title, Description: fenced(m, discordTextLimit), Color: colours[m.Tone]}},
		AllowedMentions: discordMentions{Parse: []string{}},
	})
}

func judgeDiscord(answer outbound.Answer) *Refusal {
	if answer.OK() {
		return nil
	}
	reply := decode[struct {
		Code       int
		RetryAfter float64 `json:"retry_after"`
	}](answer)
	refusal := refusalOf(answer, "")
	if fault, known := discordFaults[reply.Code]; known {
		refusal = refusalOf(answer, fmt.Sprintf("%s (%d)", fault.text, reply.Code))
		refusal.Final = refusal.Final || fault.final
	}
	refusal.waitAtLeast(reply.RetryAfter)
	return refusal
}
