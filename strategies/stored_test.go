package strategies

import (
	"encoding/hex"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// These notes are in users' databases. If this test fails, fix the code: never
// the notes or the prompts.
func TestStoredNotesRenderForEver(t *testing.T) {
	for name, c := range map[string]struct{ notes, want string }{
		"unchanged": {"11", "Go.|one\ntwo\nthree|four\nfive|six. seven. eight.|[… empty]|nine|ten"},
		"fold, spans, whole": {"110103" + "2101" + "030202000405" + "06" + "0002",
			"Go.\n[… step 1]|six.\n[… step 2 line 1]\nn. eig\n[…]|[… empty]|nine|ten"},
		"lines":           {"110102" + "23030104" + "03" + "0004", "Go.|[… step 1 line 1]\ntwo\n[… line 3]|four\nfive|six. seven. eight.|[… empty]|nine|ten"},
		"marker alone":    {"110103" + "2103" + "030400" + "0000", "Go.\n[… steps 1-2]|[… step 3]|ten"},
		"window":          {"110102" + "33220105" + "04" + "0003", "Go.\nfive|six. seven. eight.|[… empty]|nine|ten"},
		"mask":            {"110104" + "2201" + "05" + "0201" + "0001", "Go.|six. seven. eight.|[… step 2]|nine|ten"},
		"summary":         {"13050509000447697374" + "00 " + "110102" + "24030400" + "0001", "Go.\n[… steps 1-2, summarized]\nGist|nine|ten"},
		"summarized tier": {"13020609000447697374" + "00 " + "110103" + "2103" + "031a000400" + "0000", "Go.\n[… steps 1-2]|[… step 3, summarized]\nGist|ten"},
	} {
		d := newDriver(t, parseSpec(t, `{"input": "Go.", "feedback": {"script": {}}, "context": {"distance": {}, "token_budget": 500}}`))
		d.finish("one\ntwo\nthree", "four\nfive")
		d.finish("six. seven. eight.", "")
		d.finish("nine", "ten")
		for digits := range strings.FieldsSeq(c.notes) {
			note, err := hex.DecodeString(digits)
			require.NoError(t, err)
			d.store(note)
		}
		d.forgetful = true
		var contents []string
		for _, m := range d.fit().Prompt.GetMessages() {
			contents = append(contents, m.GetContent())
		}
		assert.Equal(t, c.want, strings.Join(contents, "|"), name)
	}
}
