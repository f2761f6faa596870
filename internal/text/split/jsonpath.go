package split

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Path returns where a piece of JSON is in its value, as jq writes it:
// `.items[3].status`. Inside a string it is the string's. It is empty for
// what is no JSON, or is too deep for a path to help.
func (o *Outline) Path(i int) string {
	const deepest = 32
	var steps []string
	for depth := 0; ; depth++ {
		piece := o.Pieces[i]
		if piece.Role == Quote {
			steps = steps[:0]
		}
		if depth > deepest {
			return ""
		}
		if piece.Container == None || piece.Format == JSON && o.Pieces[piece.Container].Format != JSON {
			break
		}
		switch key, _ := o.Field(i); {
		case piece.Index != None:
			steps = append(steps, "["+strconv.Itoa(int(piece.Index))+"]")
		case plainKey.MatchString(key):
			steps = append(steps, "."+key)
		case key != "":
			steps = append(steps, `["`+key+`"]`)
		}
		i = int(piece.Container)
	}
	slices.Reverse(steps)
	path := strings.Join(steps, "")
	if strings.HasPrefix(path, "[") {
		return "." + path
	}
	return path
}

var (
	plainKey = regexp.MustCompile(`^[A-Za-z_]\w*$`)
	pathStep = regexp.MustCompile(`^(?:\.?\[(?:("(?:[^"\\]|\\.)*")|(\d*)(:?)(\d*)|\*)\]|\.("(?:[^"\\]|\\.)*")|\.([^.\[\]"\s]+))`)
)

// JSONPath selects values inside a JSON value.
type JSONPath []step

// step is a key, or else the elements or members from first up to end.
type step struct {
	key        *string
	first, end int
}

// ParsePath reads a path such as `.items[3].status`, `.["a b"]`, `.items[2:5]` or `.items[].name`.
func ParsePath(text string) (JSONPath, error) {
	path, rest := JSONPath{}, strings.TrimPrefix(text, "$")
	if rest != "" && rest[0] != '.' {
		rest = "." + rest
	}
	for rest != "" && rest != "." {
		match := pathStep.FindStringSubmatch(rest)
		if match == nil {
			return nil, fmt.Errorf(`can't read %q: write a path as .items[3].status, .items[2:5] or .["a key"]`, rest)
		}
		s := step{end: math.MaxInt}
		if quoted := match[1] + match[5]; quoted != "" {
			key, _ := unescape(quoted[1 : len(quoted)-1])
			s.key = &key
		} else if match[6] != "" {
			s.key = &match[6]
		}
		// A number too large becomes the largest, and a missing one 0.
		s.first, _ = strconv.Atoi(match[2])
		if match[4] != "" {
			s.end, _ = strconv.Atoi(match[4])
		} else if match[2] != "" && match[3] == "" {
			s.end = min(s.first, math.MaxInt-1) + 1
		}
		path, rest = append(path, s), rest[len(match[0]):]
	}
	return path, nil
}

// Find returns the Start and End of what a path selects, in each of the text's JSON values.
func (o *Outline) Find(path JSONPath) (found []Piece) {
	// taken is how many steps lead to each piece, plus 1, or 0 off the path.
	taken, members := make([]int32, len(o.Pieces)), make([]int32, len(o.Pieces))
	quote := int32(None) // A path doesn't lead into a string.
	for i, piece := range o.Pieces {
		if quote != None && piece.Container >= quote || piece.Format != JSON || piece.Role == Detail {
			continue
		}
		if quote = None; piece.Role == Quote {
			quote = int32(i)
		}
		start, parent := skipSpace(o.Source, int(piece.Body)), piece.Container
		if text := strings.TrimSpace(o.Text(i)); (text == "{" || text == "[") && piece.Index == None {
			taken[i] = 1 // With no key or index, it is a whole value.
		} else if parent == None {
			continue
		} else if done := int(taken[parent]); done > 0 && done <= len(path) {
			s, key, place := path[done-1], "", int(members[parent])
			if members[parent]++; piece.Index == None {
				end, _ := skipString(o.Source, start)
				key, _ = unescape(o.Source[start+1 : end-1])
				start, _ = skipKey(o.Source, start)
			}
			isWildcard := s.first == 0 && s.end == math.MaxInt
			if s.key != nil && piece.Index == None && key == *s.key || s.key == nil && (piece.Index != None || isWildcard) && place >= s.first && place < s.end {
				taken[i] = int32(done) + 1
			}
		}
		if int(taken[i]) == len(path)+1 {
			found = append(found, Piece{Start: int32(start), End: int32(skipValue(o.Source, start))})
		}
	}
	return found
}

// skipValue returns the end of the value at an offset.
func skipValue(s string, at int) int {
	for depth := 0; at < len(s); {
		switch end, ok := skipToken(s, at); {
		case ok && (s[end-1] == '{' || s[end-1] == '['):
			depth, at = depth+1, end
		case ok:
			at = end
		case s[at] == '}' || s[at] == ']':
			depth, at = depth-1, at+1
		default:
			at++
		}
		if depth <= 0 {
			break
		}
	}
	return at
}
