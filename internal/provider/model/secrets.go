package model

import (
	"encoding/base64"
	"net/url"
	"strings"
	"unicode"

	"github.com/lineval/lineval/internal/provider/model/wire"
)

const (
	hidden = "[key]"
	// keyPart is the shortest piece of a key that counts as leaking it.
	keyPart = 8
	// realKey is the length below which a key is taken for a stand-in such as
	// "ollama", which a model may well write for its own reasons.
	realKey      = 12
	longestQuote = 600
)

// secrets are a provider's key and the credentials in its URL.
type secrets []string

func secretsOf(key string, base *url.URL) (found secrets) {
	if key != "" {
		found = append(found, key)
	}
	if password, _ := base.User.Password(); password != "" {
		found = append(found, password, base64.StdEncoding.EncodeToString([]byte(base.User.Username()+":"+password)))
	}
	for name, values := range base.Query() {
		if wire.Mentions(name, "key", "token", "secret", "sig", "code") && values[0] != "" {
			found = append(found, values[0])
		}
	}
	return found
}

// hide takes whole keys out of a text that must otherwise stay as it is.
func (s secrets) hide(text string) string {
	for _, secret := range s {
		if len(secret) >= realKey {
			text = strings.ReplaceAll(text, secret, hidden)
		}
	}
	return text
}

// hideSoFar is hide for a text that goes on. It holds back an ending that starts a key.
func (s secrets) hideSoFar(text string) (safe, held string) {
	text = s.hide(text)
	end := len(text)
	for _, secret := range s {
		for start := max(len(text)-len(secret), 0); start < end && len(secret) >= realKey; start++ {
			if strings.HasPrefix(secret, text[start:]) {
				end = start
			}
		}
	}
	return text[:end], text[end:]
}

// quote makes a provider's words fit for an error: one short line, without keys
// or the parts of them that remain when one is cut, masked or escaped.
func (s secrets) quote(text string) string {
	for _, secret := range s {
		text = hideParts(text, secret)
	}
	words := strings.FieldsFunc(strings.ToValidUTF8(text, "\ufffd"), func(r rune) bool {
		return unicode.IsSpace(r) || unicode.IsControl(r)
	})
	if text = strings.Join(words, " "); len(text) > longestQuote {
		return strings.ToValidUTF8(text[:longestQuote], "") + "…"
	}
	return text
}

func hideParts(text, secret string) string {
	shortest := min(len(secret), keyPart)
	if shortest < 4 { // hiding "x" would only garble the message
		return text
	}
	var out strings.Builder
	for i := 0; i < len(text); {
		size := 0
		for next := shortest; i+next <= len(text) && strings.Contains(secret, text[i:i+next]); next++ {
			size = next
		}
		if size == 0 {
			out.WriteByte(text[i])
			i++
			continue
		}
		out.WriteString(hidden)
		i += size
	}
	return out.String()
}
