package salience

import (
	"path"
	"strings"
	"sync"

	"github.com/lineval/lineval/internal/text/split"
)

// Worths of pieces, on one scale, so that a text may mix formats. What is worth
// 0 is shown only as a parent.
const (
	worthFileName = 1000 // A diff's files, if all can be named. Not even the question comes first.
	// WorthPlain is for the best of the plain lines around a structure, such as a command's error.
	WorthPlain   = 1.5
	worthHeading = 1
	worthChange  = 0.5
	worthBody    = 0.1
	worthContext = 0.05
	worthDetail  = 0.01
)

// ScorePieces returns the worth of each piece of a text, to a reader who has room for about budget lines.
func ScorePieces(o *split.Outline, question string, budget int) []float32 {
	s := &pieceScorer{Outline: o, worth: make([]float32, len(o.Pieces)), depth: make([]uint16, len(o.Pieces))}
	for i, piece := range o.Pieces {
		if piece.Container != split.None {
			s.depth[i] = s.depth[piece.Container]
			increment(&s.depth[i])
		}
		s.worth[i] = s.byRole(i)
	}
	s.scoreChanges()
	s.scoreGroups()
	s.scoreValues()
	s.fadeQuoted()
	s.addQuestion(question, budget)
	s.nameEveryFile(budget)
	return s.worth
}

type pieceScorer struct {
	*split.Outline
	worth []float32
	depth []uint16
}

// byRole is the worth of a piece whatever its neighbours are: the outline first.
func (s *pieceScorer) byRole(i int) float32 {
	piece, depth := s.Pieces[i], float32(s.depth[i])
	switch piece.Role {
	case split.Heading:
		return worthHeading - min(depth, 8)/32
	case split.Context:
		return worthContext
	case split.Detail:
		if piece.Format == split.Diff {
			return 0
		}
		return worthDetail
	case split.Content, split.Name:
	default:
		return 0
	}
	switch {
	case piece.Format == split.Code && piece.Container == split.None && !isImport(s.Text(i)):
		return 3 * worthBody
	case piece.Container != split.None && (piece.Format == split.Document || piece.Format == split.Commits):
		// Each section's first lines come before any section's later ones.
		return worthBody + 3*worthBody/float32(max(1, i-int(piece.Parent)))
	}
	return worthBody
}

func isImport(line string) bool {
	word, _, _ := strings.Cut(line, " ")
	return word == "" || word[0] == '\t' || word == "import" || word == "from" || word == "use" || word == "using" || word == "#include"
}

// scoreChanges lets a diff's files take turns, a few changed lines at a time.
// Removed lines go with those that replace them, and context is nearest first.
func (s *pieceScorer) scoreChanges() {
	const turn = 4
	var earlier, removed, added int // In the file before this run of changes, and in the run.
	lastChange := 0
	for i, piece := range s.Pieces {
		if piece.Format != split.Diff {
			continue
		}
		if piece.Role != split.Content {
			earlier, removed, added = earlier+max(removed, added), 0, 0
			switch piece.Role {
			case split.Heading:
				earlier = 0
			case split.Context:
				s.worth[i] = max(s.worth[i], worthContext+worthContext/float32(i-lastChange))
			}
			continue
		}
		text, count := split.SkipCodes(s.Text(i)), &added
		if strings.HasPrefix(text, "-") {
			count = &removed
		}
		s.worth[i] = worthChange + worthBody/float32(1+(earlier+*count)/turn)
		*count++
		for before := i - 1; before > lastChange && s.Pieces[before].Role == split.Context; before-- {
			s.worth[before] = max(s.worth[before], worthContext+worthContext/float32(i-before))
		}
		lastChange = i
	}
}

func (s *pieceScorer) nameEveryFile(budget int) {
	var files []int
	for i, piece := range s.Pieces {
		if piece.Role == split.Heading && (piece.Format == split.Diff || piece.Format == split.Commits) {
			files = append(files, i)
		}
	}
	if len(files) <= budget && (s.Format == split.Diff || s.Format == split.Commits) {
		for _, i := range files {
			s.worth[i] += worthFileName
		}
	}
}

// Groups returns, for each match of a search, the first piece about its file,
// and for each entry of a listing, the first about its directory. The rest have split.None.
func Groups(o *split.Outline) []int32 {
	groups, firsts := make([]int32, len(o.Pieces)), map[string]int32{}
	for i, piece := range o.Pieces {
		switch groups[i] = split.None; {
		case piece.Format != split.Search && piece.Format != split.Listing || piece.Role == split.Detail || piece.Role == split.Blank:
		case piece.Role == split.Opener:
			groups[i] = int32(i)
		case piece.Container != split.None && o.Pieces[piece.Container].Format == piece.Format:
			groups[i] = piece.Container
		default:
			name := o.File(i)
			if piece.Format == split.Listing {
				name = path.Dir(strings.TrimSuffix(strings.ReplaceAll(name, `\`, "/"), "/"))
			}
			if _, seen := firsts[name]; !seen {
				firsts[strings.Clone(name)] = int32(i)
			}
			groups[i] = firsts[name]
		}
	}
	return groups
}

// scoreGroups goes breadth first: a match from each file before a second from
// any, and shallow directories before deep ones.
func (s *pieceScorer) scoreGroups() {
	groups, seen := Groups(s.Outline), make([]uint16, len(s.Pieces))
	depthOf := func(i int) int {
		name := s.Text(int(groups[i]))
		return int(s.depth[i]) + strings.Count(strings.TrimSuffix(name, "/"), "/")
	}
	shallowest := 1 << 30
	for i, piece := range s.Pieces {
		if groups[i] != split.None && piece.Format == split.Listing && piece.Role != split.Opener {
			shallowest = min(shallowest, depthOf(i))
		}
	}
	for i, piece := range s.Pieces {
		if groups[i] == split.None || piece.Role != split.Content && piece.Role != split.Heading {
			continue
		}
		increment(&seen[groups[i]])
		share := 1 / float32(seen[groups[i]])
		if piece.Format == split.Listing {
			depth := float32(1 + depthOf(i) - shallowest)
			share /= depth * depth
		} else if strings.Contains(s.Text(i), ": error") {
			share *= 1.5 // A compiler prints as grep does, and its errors come before its warnings.
		}
		s.worth[i] = worthBody + (worthHeading-worthBody)*share
	}
}

// fadeQuoted keeps the text inside one string from crowding out the data around it.
func (s *pieceScorer) fadeQuoted() {
	const share, fadeLines = 0.45, 8
	quote := split.None
	for i, piece := range s.Pieces {
		if int(piece.Container) < quote {
			quote = split.None
		}
		switch {
		case piece.Role == split.Quote:
			quote = i
		case quote == split.None || s.worth[i] == 0 || piece.Format == split.JSON || piece.Format == split.Indented || piece.Format == split.Table:
		case piece.Format == split.Lines && SoundsWrong(s.Text(i)), i == quote+1:
			s.worth[i] = share
		default:
			s.worth[i] *= share * (1 + 1/(1+float32(i-quote)/fadeLines)) / 2
		}
	}
}

// failureWords are looked up by their first two letters.
var failureWords = sync.OnceValue(func() *[32][32][]string {
	words := new([32][32][]string)
	for _, word := range [...]string{
		"error", "fail", "fatal", "panic", "crash", "exception", "denied", "refused", "timed out", "timeout", "killed",
		"backoff", "unhealthy", "invalid", "critical", "corrupt", "abort", "unavailable", "unreachable", "evicted",
	} {
		words[word[0]%32][word[1]%32] = append(words[word[0]%32][word[1]%32], word)
	}
	return words
})

// SoundsWrong reports whether the start of a text has a word for a failure, in any case.
func SoundsWrong(text string) bool {
	const reach = 256
	words := failureWords()
	for at := range min(len(text)-1, reach) {
		for _, word := range words[text[at]%32][text[at+1]%32] {
			if len(text)-at >= len(word) && strings.EqualFold(text[at:at+len(word)], word) {
				return true
			}
		}
	}
	return false
}

// AnnouncesError reports whether a line is such as "error: disk full".
func AnnouncesError(text string) bool {
	if !SoundsWrong(text) {
		return false // Most lines, and quickly.
	}
	var l line
	s := scanner{lexicon: sharedLexicon(), byLine: true}
	return s.scan(text, &l) && l.cues&cueLoud != 0
}
