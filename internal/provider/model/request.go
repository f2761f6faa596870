package model

import (
	"encoding/json"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/lineval/lineval/internal/api/fault"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// CheckSettings is the part of Check that needs no configuration.
func CheckSettings(model *pb.ModelEval) error {
	switch temperature := model.GetTemperature(); {
	case strings.TrimSpace(model.GetName()) == "":
		return fault.Field("name", "is required: the model's name at its provider")
	case temperature < 0 || math.IsNaN(temperature) || math.IsInf(temperature, 0):
		return fault.Field("temperature", "must be a number, 0 or more")
	case model.GetMaxOutputTokens() < 0:
		return fault.Field("max_output_tokens", "must be 0 or more")
	case model.GetExtraBody() == nil:
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(model.GetExtraBody().GetFields())) {
		if why := reserved(model, name); why != "" {
			return fault.Field("extra_body."+name, "can't be set here: %s", why)
		}
	}
	return nil
}

// reserved says why extra_body can't have a field. Some servers ignore letter case.
func reserved(model *pb.ModelEval, name string) string {
	is := func(field string) bool { return strings.EqualFold(name, field) }
	switch {
	case is("model"):
		return "use name"
	case is("messages"):
		return "the context strategy makes the messages; use system and prompt"
	case is("stream"), is("stream_options"):
		return "replies are read whole"
	case is("temperature") && model.Temperature != nil, is("seed") && model.Seed != nil:
		return name + " is already set beside extra_body"
	case (is(maxTokens) || is(maxCompletionTokens)) && model.GetMaxOutputTokens() > 0:
		return "max_output_tokens is already set beside extra_body"
	}
	return ""
}

// encodeRequest writes the body in one pass. go-openai's request type would drop
// a temperature of 0, has no room for extra_body, and encodes each message twice.
func encodeRequest(model *pb.ModelEval, messages []*pb.ChatMessage, maxTokensField string) ([]byte, error) {
	size := contentBytes(messages)
	body := make([]byte, 0, size+size/16+40*len(messages)+len(model.GetName())+128)
	body = appendString(append(body, `{"model":`...), model.GetName())
	body = append(body, `,"messages":[`...)
	for i, message := range messages {
		if i > 0 {
			body = append(body, ',')
		}
		body = appendString(append(body, `{"role":`...), message.GetRole())
		body = appendString(append(body, `,"content":`...), message.GetContent())
		body = append(body, '}')
	}
	body = append(body, ']')
	if model.Temperature != nil {
		body = strconv.AppendFloat(append(body, `,"temperature":`...), model.GetTemperature(), 'g', -1, 64)
	}
	if model.Seed != nil {
		body = strconv.AppendInt(append(body, `,"seed":`...), int64(model.GetSeed()), 10)
	}
	if limit := model.GetMaxOutputTokens(); limit > 0 {
		body = strconv.AppendInt(append(appendString(append(body, ','), maxTokensField), ':'), int64(limit), 10)
	}
	if len(model.GetExtraBody().GetFields()) == 0 {
		return append(body, '}'), nil
	}
	extra, err := json.Marshal(model.GetExtraBody().AsMap())
	if err != nil {
		return nil, fault.Field("extra_body", "%w", err)
	}
	return append(append(body, ','), extra[1:]...), nil
}

func contentBytes(messages []*pb.ChatMessage) (size int) {
	for _, message := range messages {
		size += len(message.GetContent())
	}
	return size
}

// appendString appends text as a JSON string.
func appendString(to []byte, text string) []byte {
	if !utf8.ValidString(text) {
		text = strings.ToValidUTF8(text, "\ufffd")
	}
	to = append(to, '"')
	for {
		plain := plainPrefix(text)
		to = append(to, text[:plain]...)
		if plain == len(text) {
			return append(to, '"')
		}
		switch b := text[plain]; b {
		case '"', '\\':
			to = append(to, '\\', b)
		case '\n':
			to = append(to, `\n`...)
		case '\t':
			to = append(to, `\t`...)
		default:
			const hex = "0123456789abcdef"
			to = append(to, '\\', 'u', '0', '0', hex[b>>4], hex[b&15])
		}
		text = text[plain+1:]
	}
}

// plainPrefix returns how many bytes need no escape, testing eight at a time.
func plainPrefix(text string) int {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	i := 0
	for ; i+8 <= len(text); i += 8 {
		s := text[i : i+8]
		word := uint64(s[0]) | uint64(s[1])<<8 | uint64(s[2])<<16 | uint64(s[3])<<24 |
			uint64(s[4])<<32 | uint64(s[5])<<40 | uint64(s[6])<<48 | uint64(s[7])<<56
		// A subtraction borrows from the high bit of a byte below the one subtracted.
		if ((word-ones*' ')|(word^(ones*'"')-ones)|(word^(ones*'\\')-ones))&^word&highs != 0 {
			break
		}
	}
	for i < len(text) && text[i] >= ' ' && text[i] != '"' && text[i] != '\\' {
		i++
	}
	return i
}
