package judge

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestReadVerdict(t *testing.T) {
	for verdict, replies := range map[*bool][]string{
		new(true): {
			"yes", "YES.", "**Yes**", `"Yes"`, "Yes, there are no errors.", "Yes it is", "true", "Yes\nNo errors were found",
			"It has no jargon.\n\nVerdict: yes", `{"verdict": true}`, `{"answer": "yes", "why": "no flaws"}`, "It is right. Yes.", "The answer is yes.",
		},
		new(false): {"no", "No.", "No - it is too long", "No, yes is the wrong word", "False", "It rambles, so no.", "VERDICT: NO", "<verdict>no</verdict>"},
		nil: {
			"", "Lovely weather.", "No idea.", "Nothing to add", "Yesterday it was", "yes/no", "Yes and no.", "Yes or no?", "I don't know",
			"Yes.\n\nVerdict: no", "Not yes", `Begin your reply with "yes" or "no".`, "No errors found",
		},
	} {
		for _, reply := range replies {
			assert.Equal(t, verdict, ReadVerdict(reply).Verdict, "%q", reply)
		}
	}
}

func FuzzReadVerdict(f *testing.F) {
	f.Add("**Yes**, verdict: no")
	f.Fuzz(func(t *testing.T, reply string) {
		judgement := ReadVerdict(reply)
		require.Equal(t, reply, judgement.GetReply())
		if judgement.Verdict != nil {
			require.Regexp(t, map[bool]string{true: "(?i)yes|true", false: "(?i)no|false"}[judgement.GetVerdict()], reply)
		}
	})
}
