package salience

// cues is a set of signs that a line shows.
type cues uint64

const (
	// What its words say.
	cueError     cues = 1 << iota // error, fatal
	cueFail                       // failed, failure
	cueLoud                       // Either, in capitals, as a label or as a symbol: FAIL, error:, ✗
	cueShout                      // FAIL or a cross: how test runners mark a test.
	cueException                  // TypeError, Traceback
	cueCompare                    // expected, actual
	cueTrouble                    // cannot, missing, denied
	cueNegation                   // no, not
	cueCrash                      // killed, timed out
	cueWarning
	cuePass
	cueRoutine // downloading, compiling
	cueChatter // info, debug
	cueSkip
	cueAdvice // see, try, please
	cueTest
	cueTally    // 3 failed
	cueNoneBad  // 0 failed
	cueBuried   // An alarming word inside a path or a name.
	cueExitBad  // exit status 1
	cueExitGood // exited with 0

	// What it is in the log's structure.
	cueVerdict // The CI system, rather than a tool, reports a bad exit.
	cueCommand
	cueMarker // Only a CI system's mark for folding or timing.
	cueFoldStart
	cueFoldEnd

	// What it looks like.
	cueLocation // file.go:12
	cueFrame    // Of a stack trace.
	cueDiff
	cuePointer // ^~~~, or a gutter beside source code.
	cueRule    // =====
	cueNumbered
	cuePath
	cueURL
	cueColon // At its end.
	cueCode  // It ends as source code does, or is a comment.
	cueDefinition
	cueHeading
	cueRedrawn
	cueRed
	cueYellow
	cueGreen

	// Roles of words in the lexicon, which mean something only beside others.
	cueExitWord
	cueRunnerWord
	cueLineWord
	cueStatusWord
	cueDefinitionWord
	cuePhraseStart
)

const (
	lineCues  = cueExitWord - 1
	cuesAlarm = cueError | cueFail | cueException | cueCrash
	// cuesProblem are the signs that something went wrong, whatever the tool.
	cuesProblem = cuesAlarm | cueLoud | cueTrouble | cueCompare | cueRed
)
