package conversation_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lineval/lineval/internal/chat"
	"github.com/lineval/lineval/internal/compress/history/conversation"
)

const withPeek = `"distance": {"allow_peek": true, "recall": true}`

func TestPeekPagesThroughAllOfAText(t *testing.T) {
	more := regexp.MustCompile(`\n\[… for more: id (\d+), lines (.*)\]$`)
	for _, text := range []string{source(1, 300), strings.Repeat("長い行 ", 900) + "\nend"} {
		c := start(t, chat.OpenAI, withPeek, 1200)
		say(c, chat.User, "Go.")
		call(t, c, "read", nil, text)
		got, pages := "", 0
		for arguments := `{"id": "#2"}`; arguments != ""; pages++ {
			page, isError := c.Peek(arguments)
			require.False(t, isError, page)
			_, page, _ = strings.Cut(page, "\n")
			if arguments = ""; more.MatchString(page) {
				next := more.FindStringSubmatch(page)
				arguments = fmt.Sprintf(`{"id": %s, "lines": %q}`, next[1], next[2])
			}
			got += more.ReplaceAllString(page, "")
		}
		assert.Greater(t, pages, 3)
		assert.Equal(t, strings.ReplaceAll(text, "\n", ""), strings.ReplaceAll(got, "\n", ""))
	}
}

func TestAPeeksAnswerIsReadWhole(t *testing.T) {
	inEachFormat(t, withPeek, 1500, func(t *testing.T, c *conversation.Conversation) {
		for n := range 12 {
			read(t, c, n, 100)
			page, _ := c.Peek(`{"id": 2}`)
			messages := call(t, c, conversation.PeekTool.Name, object{"id": 2}, page).Messages
			assert.Equal(t, page+"\n", strings.TrimLeft(textOf(messages[len(messages)-1:]), "\n"))
		}
	})
}

func TestPeekSearchesAndExplainsMistakes(t *testing.T) {
	c := start(t, chat.OpenAI, withPeek, 1500)
	say(c, chat.User, "Go.")
	for n := range 12 {
		read(t, c, n, 50)
	}
	for arguments, want := range map[string]string{
		`{"query": "rate_3_41"}`:      "[#8 result of read_file path: src/module_3.py]",
		`{"query": "unicorn"}`:        "Nothing in the earlier steps has these words.",
		`{"id": "3-4"}`:               "[#3 called read_file path: src/module_1.py]\n[#4 result] rate_1_0",
		`{"id": "3", "lines": "2-2"}`: "lines 2-2 of 50]\nrate_1_1 = lookup(1)",
		`{"id": "99"}`:                "There is no #99: the ids go from #1 to #24.",
		`{"id": "2", "lines": "60-"}`: "#2 has only 50 lines.",
		`not JSON`:                    `Give an "id"`,
	} {
		page, _ := c.Peek(arguments)
		assert.Contains(t, page, want)
	}
}

func TestRecallBringsBackWhatTheUserAsksAbout(t *testing.T) {
	for _, fact := range [][2]string{
		{"The spare key is under the blue flowerpot.", "Where did you say the spare key is?"},
		{"予備の鍵は青い植木鉢の下にあります。", "予備の鍵はどこですか？"},
	} {
		for _, budget := range []int{250, 1000} {
			c := start(t, chat.Anthropic, `"distance": {"recall": true}`, budget)
			say(c, chat.User, "Hello.")
			for n := range 80 {
				reply := fmt.Sprintf("Train %d leaves Dover at %d, says agent Smith_%d.", 100+n, n%24, n)
				if n == 3 {
					reply = fact[0]
				}
				say(c, chat.Assistant, reply)
				say(c, chat.User, fmt.Sprintf("Thanks. And number %d?", 101+n))
				fit(t, c)
			}
			require.NotContains(t, textOf(c.Prompt().Messages), fact[0])
			say(c, chat.Assistant, "That was the last.")
			say(c, chat.User, fact[1])
			messages := fit(t, c).Messages
			assert.Regexp(t, "(?s)^<quoted_history>\nRecalled .*"+fact[0]+".*</quoted_history>\n+"+regexp.QuoteMeta(fact[1])+"$", messages[len(messages)-1].Text())
		}
	}
}

func FuzzPeek(f *testing.F) {
	c := start(f, chat.OpenAI, withPeek, 900)
	say(c, chat.User, "Go.")
	call(f, c, "read", object{"text": "a\nb"}, strings.Repeat("長い行", 500)+"\n\nend\n")
	f.Add(`{"id": "2", "lines": "1:7-3"}`)
	f.Add(`{"id": "1-2", "query": "end"}`)
	f.Fuzz(func(t *testing.T, arguments string) {
		page, _ := c.Peek(arguments)
		assert.NotEmpty(t, page)
		assert.Less(t, len(page), 2000)
	})
}
