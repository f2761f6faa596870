package salience

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lineval/lineval/internal/text/split"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// best returns the best units of source, one to a line.
func best(source, question string, limit int) string {
	text := split.Split(source, pb.TextUnit_TEXT_UNIT_UNSPECIFIED)
	var out strings.Builder
	for _, unit := range Rank(text, Query{First: 1, Last: text.Len(), Question: question, Limit: limit}) {
		out.WriteString(text.Unit(unit.Number) + "\n")
	}
	return out.String()
}

// repeated fills format with each number up to count, but for the lines given in instead.
func repeated(format string, count int, instead map[int]string) string {
	var out strings.Builder
	for n := 1; n <= count; n++ {
		if text, ok := instead[n]; ok {
			out.WriteString(text + "\n")
		} else {
			fmt.Fprintf(&out, format+"\n", n)
		}
	}
	return out.String()
}

// The files are what real tools printed for small projects with one planted
// fault, among tests with names such as parse_error. The model never saw them.
func TestFindsTheFaultInRealToolsOutput(t *testing.T) {
	for name, wanted := range map[string][]string{
		"cargobuild": {"error[E0308]: mismatched types", "src/lib.rs:9:38", "expected `u32`, found `&str`"},
		"cargotest":  {"panicked at src/lib.rs:55:29", "left: 41", "right: 42"},
		"gopanic":    {"--- FAIL: TestScanSession", "assignment to entry in nil map", "shop_test.go:139"},
		"gotest":     {"--- FAIL: TestScanSession", "Total(cart) = 41, want 42"},
		"java":       {"order 70 was not priced", `For input string: "4x"`},
		"make":       {"error: ‘totl’ undeclared", "return a + totl;", "load_user.o] Error 1"},
		"nodetap":    {"not ok 16", "+   total: 41", "-   total: 42"},
		"prove":      {"not ok 46 - scan_session", "got: '41'", "expected: '42'"},
		"pytest":     {"assert total(cart) == 42", "assert 41 == 42", "test_shop.py:96"},
		"unittest":   {"ERROR: test_scan_session", "line 94", "KeyError: 'price'"},
	} {
		data, err := os.ReadFile(filepath.Join("testdata", name+".txt"))
		require.NoError(t, err)
		for _, prefix := range []string{"", "2024-05-06T07:08:09.1234567Z ", "[07:08:09] ", "test\tRun make\t2024-05-06T07:08:09.1234567Z ", "#12 3.456 "} {
			got := best(prefix+strings.ReplaceAll(string(data), "\n", "\n"+prefix), "", 20)
			for _, want := range wanted {
				assert.Contains(t, got, want, "%s, with the prefix %q", name, prefix)
			}
		}
	}
}

func TestFindsWhatIsRareInAnyLanguage(t *testing.T) {
	assert.Contains(t, best(repeated("Schritt %d fertig", 900, map[int]string{400: "Die Platte ist voll"}), "", 6), "Platte")
	assert.Contains(t, best(repeated("шаг %d готов", 900, map[int]string{400: "диск переполнен"}), "", 6), "диск")
	assert.Contains(t, best(repeated(`"GET /item/%d HTTP/1.1" 200`, 900, map[int]string{400: `"GET /item/4 HTTP/1.1" 503`}), "", 6), `" 503`)
	records := repeated(`{"id":%d,"state":"ready","error":null},`, 300, map[int]string{140: `{"id":140,"state":"degraded","error":null},`})
	assert.Contains(t, best("["+records+"{}]", "", 6), "degraded")
}

func TestEachDifferentFailureGetsALine(t *testing.T) {
	got := best(repeated("ERROR retry %d: connection refused", 2000, map[int]string{
		700: "FATAL: the disk is full", 1400: "error: no such table: users",
	}), "", 10)
	assert.Contains(t, got, "disk is full")
	assert.Contains(t, got, "no such table")
}

func TestTheQuestionGuides(t *testing.T) {
	log := repeated("step %d is ok", 900, map[int]string{
		100: "\x1b[1mMigrating\x1b[0m the schema", 200: "opened userCache", 300: "ПОРТ 8080", 400: "数据库已连接", 800: "ERROR: it broke",
	})
	for question, want := range map[string]string{
		"":                         "ERROR: it broke",
		"Why did the build fail?":  "ERROR: it broke",
		"Which migrations ran?":    "\x1b[1mMigrating\x1b[0m the schema",
		"what about the cache":     "opened userCache",
		"какой порт?":              "ПОРТ 8080",
		"哪个数据库":                    "数据库已连接",
		"What happened in step 57": "step 57 is ok",
	} {
		assert.Equal(t, want+"\n", best(log, question, 1), question)
	}
}

func TestSourceCodeGivesItsOutline(t *testing.T) {
	source := "\"\"\"Prices for the shop.\"\"\"\n"
	names := strings.Fields("total discount refund ship invoice restock audit close")
	for _, name := range names {
		source += "\ndef " + name + "(cart):\n    try:\n" + strings.Repeat("        cart.add("+name+"_of(item))\n", 9) +
			"    except KeyError:\n        raise ValueError('failed')\n"
	}
	got := best(source, "", 24)
	assert.Contains(t, got, "Prices for the shop.")
	for _, name := range names {
		assert.Contains(t, got, "def "+name)
	}
}

func TestAFailureStandsOutAmongSentences(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	words := strings.Fields("river stone lamp quiet walks under over green seven market bread north window and the of")
	var source strings.Builder
	for n := range 600 {
		for range 10 {
			source.WriteString(words[random.IntN(len(words))] + " ")
		}
		if source.WriteString("\n"); n == 300 {
			source.WriteString("ERROR the market has no bread for the seven who walk there\n")
		}
	}
	assert.Contains(t, best(source.String(), "", 10), "ERROR")
}

func TestALongTextRanksAlikeOnAnyNumberOfCores(t *testing.T) {
	log := repeated("step %d", windowUnits+5000, map[int]string{9000: "ERROR: the disk is full"})
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	alone := best(log, "", 20)
	runtime.GOMAXPROCS(3)
	assert.Equal(t, alone, best(log, "", 20))
	assert.True(t, strings.HasPrefix(alone, "ERROR"), alone)
}

func TestFocus(t *testing.T) {
	line := strings.Repeat("the cart is İyi. ", 5000) + "Fatal: no cart. " + strings.Repeat("more ", 9) + "The Ferry left."
	assert.Equal(t, strings.Index(line, "Fatal"), Focus(line, ""))
	assert.Equal(t, strings.Index(line, "Ferry"), Focus(line, "which cart is on the ferry?"))
	assert.Equal(t, -1, Focus("all is well", "ferry"))
}

func TestCues(t *testing.T) {
	const tested = cuesAlarm | cueLoud | cueTally | cueVerdict | cueExitGood | cueLocation | cueCommand | cueMarker | cueRed
	for raw, want := range map[string]cues{
		"Tests run: 9, Failures: 0, Errors: 0":               0,
		"12 passed, 0 failed, no errors":                     0,
		"12 passed, 3 failed":                                cueFail | cueTally,
		"cc -Werror src/error.c lib/fail_fast/a.o":           0,
		"=== RUN   TestParseError":                           0,
		"TypeError: x":                                       cueException | cueLoud,
		"\x1b[1;31merror\x1b[0m: at a.rs:3":                  cueError | cueLoud | cueLocation | cueRed,
		`The command "make" exited with 0.`:                  cueExitGood,
		"##[error]Process completed with exit code 2.":       cueError | cueLoud | cueVerdict,
		"2024-05-06T07:08:09.123456Z 01O $ make":             cueCommand,
		"travis_fold:start:a\r\x1b[0K$ make\r":               cueCommand,
		"section_end:1715000000:step_script\r\x1b[0K":        cueMarker,
		"an error that is overwritten\rby the rest of a bar": 0,
	} {
		var l line
		require.True(t, (&scanner{lexicon: sharedLexicon(), byLine: true}).scan(raw, &l), "%q", raw)
		assert.Equal(t, want, l.cues&tested, "%q", raw)
	}
}

func TestTheWeightsFitTheColumns(t *testing.T) {
	var w Window
	w.Read(split.Split("a", pb.TextUnit_TEXT_UNIT_LINE), 1, 1, 1, 1)
	shippedModel().Judge(&w)
	assert.Equal(t, modelColumns, w.Table.Columns(), "set modelColumns, and run make train-distill")
	data, err := shippedModel().MarshalBinary()
	require.NoError(t, err)
	assert.Equal(t, weights, data)
}

func FuzzRank(f *testing.F) {
	for _, seed := range []string{"a.b: 1:\n:[1\n 0 failed", "\x1b[3\r\r\x1b]", "[12:00:0\n#1 1.\n\t20", "ok\n\xff\n[a] \t", `["a:1",{}]`} {
		f.Add(seed, "why é 1?")
	}
	f.Fuzz(func(t *testing.T, source, question string) {
		text := split.Split(source, pb.TextUnit_TEXT_UNIT_UNSPECIFIED)
		ranked := Rank(text, Query{First: 1, Last: text.Len(), Question: question, Limit: 5})
		require.Len(t, ranked, min(5, text.Len()))
		for _, unit := range ranked {
			require.Positive(t, unit.Worth)
		}
		require.Less(t, Focus(source, question), len(source))
	})
}
