package salience

import (
	"strings"
	"sync"
)

// lexiconWords lists words, and pairs joined by "+", that many tools share.
func lexiconWords() map[cues]string {
	return map[cues]string{
		cueError: `error errors err errored fatal severe critical erreur fehler`,
		cueFail: `fail fails failed failing failure failures not+ok unsuccessful broken offenses offense
			problem problems violation violations`,
		cueException: `exception exceptions traceback panic panicked backtrace stacktrace stack+trace caused+by
			uncaught unhandled thrown threw raised`,
		cueCompare: `expected expecting expect expects actual got want wanted received assert asserts asserting assertion
			mismatch mismatched differ differs diff should but equal equals instead`,
		cueTrouble: `cannot can+t can+not couldn could+not unable not+found no+such missing invalid undefined unknown
			unexpected unexpectedly denied refused unresolved unrecognized unrecognised unsupported illegal incompatible
			conflict conflicts conflicting forbidden unauthorized unavailable unreachable undeclared unmet bad wrong
			incorrect malformed corrupt corrupted rejected not+defined does+not doesn did+not didn is+not isn must too+long
			too+many no+matching unsatisfied unsatisfiable ambiguous unused unterminated not+allowed no+module overflow`,
		cueNegation: `no not never nothing without`,
		cueCrash: `timeout timed+out killed segmentation segfault sigsegv sigabrt sigkill abort aborted aborting terminated
			crash crashed stalled core+dumped deadlock exceeded of+memory oom no+space no+output halted data+race`,
		cueWarning: `warn warning warnings deprecated deprecation deprecationwarning notice`,
		cuePass:    `ok pass passed passing passes success successful successfully succeeded done finished complete completed`,
		cueRoutine: `download downloading downloaded install installing installed compiling compiled building built fetching
			fetched unpacking setting+up selecting preparing processing resolving resolved collecting cloning checking
			extracting copying creating generating linking loading reading receiving updating uploading using adding
			removing running starting started configuring cache cached caching export entering leaving pulling writing`,
		cueChatter:        `info debug trace verbose`,
		cueSkip:           `skip skipped skipping pending ignored ignoring optional todo xfail retrying`,
		cueAdvice:         `see try please help hint note consider rerun re+run more+information for+details you your`,
		cueTest:           `test tests spec specs suite suites examples`,
		cueExitWord:       `exit exited exitcode returned return+code`,
		cueRunnerWord:     `the+command your+build process+completed job+failed script+returned exited+with`,
		cueStatusWord:     `status code http`,
		cueDefinitionWord: `def class func fn function type struct interface impl trait enum module public pub`,
		cueLineWord:       `line lines`,
	}
}

const lexiconSlots = 1 << 12

// lexicon is a hash table from a word's hash to its cues.
type lexicon [lexiconSlots]struct {
	hash uint64
	cues cues
}

var sharedLexicon = sync.OnceValue(func() *lexicon {
	l := new(lexicon)
	words := lexiconWords()
	for cue := cues(1); cue < cuePhraseStart; cue <<= 1 {
		for word := range strings.FieldsSeq(words[cue]) {
			if first, second, isPair := strings.Cut(word, "+"); isPair {
				l.add(hashWord(first), cuePhraseStart)
				l.add(hashPair(hashWord(first), hashWord(second)), cue)
			} else {
				l.add(hashWord(word), cue)
			}
		}
	}
	return l
})

func (l *lexicon) slot(hash uint64) uint64 {
	slot := hash * hashFactor >> 52
	for l[slot].hash != hash && l[slot].hash != 0 {
		slot = (slot + 1) % lexiconSlots
	}
	return slot
}

func (l *lexicon) add(hash uint64, c cues) {
	entry := &l[l.slot(hash)]
	entry.hash, entry.cues = hash, entry.cues|c
}

func (l *lexicon) find(hash uint64) cues { return l[l.slot(hash)].cues }

const hashFactor = 0x9E3779B97F4A7C15

// hashByte extends a word's hash, ignoring the case of ASCII letters.
func hashByte(hash uint64, c byte) uint64 { return hash*33 + uint64(c|0x20) }

func hashWord(word string) (hash uint64) {
	for i := range len(word) {
		hash = hashByte(hash, word[i])
	}
	return hash
}

func hashPair(first, second uint64) uint64 { return (first+1)*hashFactor + second }
