package sendertest

import (
	"encoding/json"
	"fmt"
	"html"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"unicode/utf16"
	"unicode/utf8"
)

// Slack has chat.postMessage at its root, and a webhook.
func Slack(t *testing.T) *Service {
	limits := map[string]int{"header": 150, "section": 3000}
	return serve(t, func(r *http.Request, body []byte) (*Post, Reply) {
		var m struct {
			Channel, Text string
			Mrkdwn        *bool
			Blocks        []struct {
				Type string
				Text struct{ Type, Text string }
			}
		}
		isBot := r.URL.Path == "/chat.postMessage"
		fail := func(code int, reason string) (*Post, Reply) {
			if isBot {
				return refuse(http.StatusOK, fmt.Sprintf(`{"ok":false,"error":%q}`, reason))
			}
			return refuse(code, reason)
		}
		switch err := json.Unmarshal(body, &m); {
		case !isBot && r.URL.Path != HookPath:
			return fail(http.StatusNotFound, "no_service")
		case isBot && r.Header.Get("Authorization") != "Bearer "+Token:
			return fail(http.StatusForbidden, "invalid_auth")
		case isBot && m.Channel != Channel:
			return fail(http.StatusNotFound, "channel_not_found")
		case err != nil, m.Text == "", len(m.Blocks) > 50:
			return fail(http.StatusBadRequest, "invalid_payload")
		}
		post := &Post{Live: strings.Join(slackControl.FindAllString(m.Text, -1), "")}
		if m.Mrkdwn == nil || *m.Mrkdwn {
			post.Live = m.Text
		}
		for _, block := range m.Blocks {
			text := block.Text.Text
			if text == "" || utf8.RuneCountInString(text) > limits[block.Type] || block.Type == "header" && block.Text.Type != "plain_text" {
				return fail(http.StatusBadRequest, "invalid_blocks")
			}
			post.Text += html.UnescapeString(text) + "\n"
			if block.Text.Type != "plain_text" {
				post.Live += text
			}
		}
		if isBot {
			return post, Reply{Code: http.StatusOK, Body: `{"ok":true,"ts":"1.2"}`}
		}
		return post, Reply{Code: http.StatusOK, Body: "ok"}
	})
}

var slackControl = regexp.MustCompile(`<[^>]*>`)

type cardElement struct {
	Type, Text, URL        string
	Body, Actions, Inlines []cardElement
}

func (e cardElement) read(post *Post) {
	post.Text += e.Text + e.URL + "\n"
	if e.Type != "TextRun" {
		post.Live += e.Text + e.URL
	}
	for _, list := range [][]cardElement{e.Body, e.Inlines, e.Actions} {
		for _, child := range list {
			child.read(post)
		}
	}
}

// Teams is a connector's webhook, which answers 200 for a card that is too large.
func Teams(t *testing.T) *Service {
	return serve(t, func(r *http.Request, body []byte) (*Post, Reply) {
		var m struct {
			Type        string
			Attachments []struct {
				ContentType string
				Content     cardElement
			}
		}
		switch err := json.Unmarshal(body, &m); {
		case r.URL.Path != HookPath:
			return refuse(http.StatusNotFound, "No webhook at "+r.URL.Path)
		case err != nil, m.Type != "message", len(m.Attachments) != 1,
			m.Attachments[0].ContentType != "application/vnd.microsoft.card.adaptive", m.Attachments[0].Content.Type != "AdaptiveCard":
			return refuse(http.StatusBadRequest, "Summary or Text is required.")
		case 2*len(utf16.Encode([]rune(string(body)))) > 28_000:
			return refuse(http.StatusOK, "Webhook message delivery failed with error: Microsoft Teams endpoint returned HTTP error 413")
		}
		post := &Post{}
		m.Attachments[0].Content.read(post)
		return post, Reply{Code: http.StatusOK, Body: "1"}
	})
}

// markdown is live outside its code blocks.
func markdown(text string) *Post {
	post := &Post{Text: text}
	for i, part := range strings.Split(text, "```") {
		if i%2 == 0 {
			post.Live += part
		}
	}
	return post
}

// Discord has a channel's messages at its root, and a webhook.
func Discord(t *testing.T) *Service {
	return serve(t, func(r *http.Request, body []byte) (*Post, Reply) {
		var m struct {
			Content string
			Embeds  []struct{ Title, Description string }
			Allowed *struct{ Parse []string } `json:"allowed_mentions"`
		}
		isBot := strings.HasPrefix(r.URL.Path, "/channels/")
		switch err := json.Unmarshal(body, &m); {
		case !strings.HasPrefix(r.UserAgent(), "DiscordBot ("):
			return refuse(http.StatusForbidden, "error code: 1010")
		case !isBot && r.URL.Path != HookPath:
			return refuse(http.StatusNotFound, `{"message":"Unknown Webhook","code":10015}`)
		case isBot && r.Header.Get("Authorization") != "Bot "+Token:
			return refuse(http.StatusUnauthorized, `{"message":"401: Unauthorized","code":0}`)
		case isBot && r.URL.Path != "/channels/"+Channel+"/messages":
			return refuse(http.StatusNotFound, `{"message":"Unknown Channel","code":10003}`)
		case err != nil, len(m.Embeds) != 1, utf8.RuneCountInString(m.Content) > 2000,
			utf8.RuneCountInString(m.Embeds[0].Title) > 256, utf8.RuneCountInString(m.Embeds[0].Description) > 4096:
			return refuse(http.StatusBadRequest, `{"message":"Invalid Form Body","code":50035}`)
		case !isBot && r.URL.Query().Get("wait") != "true":
			return refuse(http.StatusNoContent, "") // Such a message may be lost without a word.
		}
		post := markdown(m.Content + m.Embeds[0].Title + "\n" + m.Embeds[0].Description)
		if m.Allowed == nil || m.Allowed.Parse == nil || len(m.Allowed.Parse) > 0 {
			post.Live = post.Text
		}
		return post, Reply{Code: http.StatusOK, Body: `{"id":"1"}`}
	})
}

// Webex has messages at its root, and a webhook.
func Webex(t *testing.T) *Service {
	return serve(t, func(r *http.Request, body []byte) (*Post, Reply) {
		var m struct{ RoomID, Markdown string }
		isBot := r.URL.Path == "/messages"
		switch err := json.Unmarshal(body, &m); {
		case !isBot && r.URL.Path != HookPath:
			return refuse(http.StatusNotFound, `{"message":"The requested resource could not be found."}`)
		case isBot && r.Header.Get("Authorization") != "Bearer "+Token:
			return refuse(http.StatusUnauthorized, `{"message":"The request requires a valid access token set in the Authorization request header."}`)
		case isBot && m.RoomID != Channel:
			return refuse(http.StatusNotFound, `{"message":"Could not find a room with provided ID."}`)
		case err != nil, m.Markdown == "", len(m.Markdown) > 7439:
			return refuse(http.StatusBadRequest, `{"message":"Message length limited to 7439 characters before encryption."}`)
		case isBot:
			return markdown(m.Markdown), Reply{Code: http.StatusOK, Body: `{"id":"1"}`}
		}
		return markdown(m.Markdown), Reply{Code: http.StatusNoContent}
	})
}

// Telegram has the bots' methods at its root.
func Telegram(t *testing.T) *Service {
	fail := func(code int, description string) (*Post, Reply) {
		return refuse(code, fmt.Sprintf(`{"ok":false,"error_code":%d,"description":%q}`, code, description))
	}
	return serve(t, func(r *http.Request, body []byte) (*Post, Reply) {
		var m struct {
			ChatID   json.Number `json:"chat_id"`
			Text     string
			Entities []struct {
				Type           string
				Offset, Length int
			}
		}
		err := json.Unmarshal(body, &m)
		units := utf16.Encode([]rune(m.Text))
		switch {
		case r.URL.Path != "/bot"+Token+"/sendMessage":
			return fail(http.StatusUnauthorized, "Unauthorized")
		case err != nil, m.ChatID != Channel:
			return fail(http.StatusBadRequest, "Bad Request: chat not found")
		case len(units) > 4096:
			return fail(http.StatusBadRequest, "Bad Request: message is too long")
		}
		for _, entity := range m.Entities {
			if entity.Length < 1 || entity.Offset+entity.Length > len(units) {
				return fail(http.StatusBadRequest, "Bad Request: can't parse entities")
			}
			if entity.Type == "pre" {
				clear(units[entity.Offset:][:entity.Length])
			}
		}
		live := strings.ReplaceAll(string(utf16.Decode(units)), "\x00", "")
		return &Post{Text: m.Text, Live: live}, Reply{Code: http.StatusOK, Body: `{"ok":true,"result":{"message_id":1}}`}
	})
}
