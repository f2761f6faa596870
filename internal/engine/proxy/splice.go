package proxy

import (
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/lineval/lineval/internal/chat"
	"github.com/lineval/lineval/internal/compress/history/conversation"
)

// splicer makes one reply of a turn's several, without their peeks. Until there is a
// peek or a second reply, it changes nothing. Events are given and returned as their data.
type splicer interface {
	// join takes each whole reply, and returns it with what the client has had of the earlier ones.
	join(body string, next outcome) string

	// opens reports whether an event only announces a reply.
	opens(data string) bool
	// event takes each of a stream's events but the last. It returns what to relay now,
	// and what to relay only if this reply is the last. Either may be empty.
	event(data string) (now, later string)
	// ending finishes such an event, or the last one. whole is what join returned.
	ending(data, whole string, next outcome) string
	// numbered gives an event that is about to be relayed its place in the stream.
	numbered(data string) string
	// restart is called before the next reply's stream.
	restart()
}

func (t *turn) newSplicer() splicer {
	base := splice{hides: t.offersPeek}
	switch t.format {
	case chat.Responses:
		return &responsesSplicer{splice: base, stored: t.request.get("store").Type != gjson.False}
	case chat.Anthropic:
		return &anthropicSplicer{splice: base}
	}
	return &chatSplicer{splice: base}
}

// splice is what the formats' splicers share.
type splice struct {
	// hides says that the peek tool is the proxy's.
	hides bool
	// opened says that the client has had the start of a reply, and later that this was an earlier one.
	opened, later bool
	// hidden has the places of this reply's peeks.
	hidden []int64
	// earlier holds the blocks, items or texts that the client has had of earlier replies.
	earlier []string
}

func (s *splice) restart() { s.later, s.hidden = s.opened, nil }

func (*splice) numbered(data string) string { return data }

// untouched spares most events from being parsed.
func (s *splice) untouched(data string) bool {
	return !s.later && len(s.hidden) == 0 && !s.mentionsPeek(data)
}

func (s *splice) mentionsPeek(data string) bool {
	return s.hides && strings.Contains(data, conversation.PeekTool.Name)
}

func (s *splice) isPeek(name gjson.Result) bool {
	return s.hides && name.Str == conversation.PeekTool.Name
}

// renumber moves the index at a path past the earlier replies' and over the hidden ones. It returns "" for one of those.
func (s *splice) renumber(data, path string) string {
	given := gjson.Get(data, path)
	index := given.Int() + int64(len(s.earlier))
	for _, hidden := range s.hidden {
		if given.Exists() && hidden == given.Int() {
			return ""
		} else if hidden < given.Int() {
			index--
		}
	}
	if !given.Exists() || index == given.Int() {
		return data
	}
	return set(data, path, strconv.FormatInt(index, 10))
}

// joinList sets a body's list to the earlier elements and its own that aren't peeks.
func (s *splice) joinList(body, path string, isPeek func(gjson.Result) bool) string {
	list := gjson.Get(body, path)
	before, own := len(s.earlier), rawsOf(list, isPeek)
	if s.earlier = append(s.earlier, own...); !list.IsArray() || before == 0 && len(own) == len(list.Array()) {
		return body
	}
	return set(body, path, array(s.earlier))
}
