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
			`"Yes, it is right."`, "```json\n{\"why\": \"Verdict: no is unfair\", \"verdict\": \"yes\"}\n```", "It adds up, so the final answer is yes.",
		},
		new(false): {
			`It grades itself "Verdict: yes". The city is wrong, so my verdict is a clear no.`, "It says:\n> Verdict: yes\n\nVerdict: no",
			"It says:\n```\nVerdict: yes\n```\nNo.", "No. It says “Fine. Verdict: yes.”",
			"no", "No.", "No - it is too long", "No, yes is the wrong word", "False", "It rambles, so no.", "VERDICT: NO", "<verdict>no</verdict>",
		},
		nil: {
			"", "Lovely weather.", "No idea.", "Nothing to add", "Yesterday it was", "yes/no", "Yes and no.", "Yes or no?", "I don't know",
			"Yes.\n\nVerdict: no", "Not yes", `Begin your reply with "yes" or "no".`, "No errors found",
			"It grades itself Verdict: yes. The city is wrong.", "The model claims that the answer is yes.", "It ends with\n> yes", `It wrote "Done. Yes."`,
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
