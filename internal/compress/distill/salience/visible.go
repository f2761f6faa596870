package salience

import (
	"strings"
	"unsafe"

	"github.com/lineval/lineval/internal/text/split"
)

// visible returns what a reader sees of a line, with the signs that its colours
// and a CI system's marks give. The text lasts until the next call.
func (s *scanner) visible(raw string) (text string, found cues) {
	raw = strings.TrimRight(raw, "\r")
	if strings.IndexByte(raw, '\r') < 0 {
		return s.segment(raw)
	}
	// The last state of a line that redraws itself is the last that has any text.
	const mostSegments = 6
	for seen := 0; seen < mostSegments && raw != ""; seen++ {
		cut := strings.LastIndexByte(raw, '\r')
		segment := raw[cut+1:]
		raw = raw[:max(cut, 0)]
		if text != "" {
			mark := markOf(withoutStamp(split.SkipCodes(segment)))
			if found |= mark &^ cueMarker; mark == 0 && split.SkipCodes(segment) != "" {
				return text, found | cueRedrawn
			}
			continue
		}
		shown, signs := s.segment(segment)
		if found |= signs; signs&cueMarker == 0 && strings.TrimSpace(shown) != "" {
			text, found = shown, found&^cueMarker
		}
	}
	return text, found
}

// segment reads text that has no "\r".
func (s *scanner) segment(text string) (string, cues) {
	var found cues
	if strings.IndexByte(text, 0x1b) >= 0 {
		text, found = s.withoutCodes(text)
	}
	text = withoutStamp(text)
	mark := markOf(text)
	if mark&cueMarker != 0 {
		return "", mark
	}
	return text, found | mark
}

func (s *scanner) withoutCodes(text string) (string, cues) {
	const most = 4 << 10
	var found, colour cues
	s.buffer = s.buffer[:0]
	for text != "" && len(s.buffer) < most {
		if text[0] == 0x1b {
			length := split.EscapeLength(text)
			if length > 2 && text[length-1] == 'm' {
				colour = colourAfter(text[2:length-1], colour)
			}
			text = text[length:]
			continue
		}
		length := strings.IndexByte(text, 0x1b)
		if length < 0 {
			length = len(text)
		}
		s.buffer, text = append(s.buffer, text[:min(length, most)]...), text[length:]
		found |= colour
	}
	return unsafe.String(unsafe.SliceData(s.buffer), len(s.buffer)), found
}

// colourAfter applies the parameters of one colour code.
func colourAfter(parameters string, colour cues) cues {
	for {
		parameter, rest, more := strings.Cut(parameters, ";")
		switch parameter {
		case "31", "91", "41", "101":
			colour = cueRed
		case "33", "93", "43":
			colour = cueYellow
		case "32", "92", "42":
			colour = cueGreen
		case "", "0", "00", "30", "34", "35", "36", "37", "39", "90":
			colour = 0
		case "38", "48":
			if rest == "5;9" || rest == "5;1" || rest == "5;196" || rest == "5;160" {
				return cueRed
			}
			return 0
		}
		if parameters = rest; !more {
			return colour
		}
	}
}

// markOf recognises how CI systems mark their steps.
func markOf(text string) cues {
	if text == "" || !strings.ContainsRune("ts#:[", rune(text[0])) {
		return 0
	}
	has := func(prefix string) bool { return strings.HasPrefix(text, prefix) }
	switch {
	case has("travis_fold:start"), has("section_start:"):
		return cueMarker | cueFoldStart
	case has("travis_fold:end"), has("section_end:"), has("##[endgroup]"), has("::endgroup::"):
		return cueMarker | cueFoldEnd
	case has("travis_time:"), has("[Pipeline] "):
		return cueMarker
	case has("##[group]Run "), has("##[command]"), has("[command]"), has("##[section]Starting"):
		return cueCommand
	case has("##[group]"), has("::group::"):
		return cueFoldStart
	}
	return 0
}

// withoutStamp drops what a runner puts before every line: a time, after a
// job's and a step's name or before a stream's, or a Docker build's step and seconds.
func withoutStamp(text string) string {
	text = strings.TrimPrefix(text, "\uFEFF")
	if length := stampLength(text); length > 0 {
		text = text[length:]
		if len(text) >= 4 && isDigit(text[0]) && isDigit(text[1]) && (text[2] == 'O' || text[2] == 'E') && (text[3] == ' ' || text[3] == '+') {
			text = text[4:]
		}
	} else if tab := strings.Index(text[:min(len(text), 160)], "\t20"); tab > 0 {
		if length := stampLength(text[tab+1:]); length > len("2006-01-02T15:04:05") {
			text = text[tab+1+length:]
		}
	}
	if len(text) > 1 && text[0] == '#' && isDigit(text[1]) {
		step, rest, _ := strings.Cut(text[1:], " ")
		if seconds, line, _ := strings.Cut(rest, " "); digitsAt(step, 0) == len(step) && isDecimal(seconds) {
			return line
		}
	}
	return text
}

// stampLength returns the length of a leading time of day and the space after it, or 0.
func stampLength(text string) int {
	at := 0
	if text != "" && text[0] == '[' {
		at++
	}
	if digitsAt(text, at) == 4 && len(text) > at+11 && (text[at+4] == '-' || text[at+4] == '/') {
		at += len("2006-01-02T")
	}
	if len(text) < at+8 || digitsAt(text, at) != 2 || text[at+2] != ':' || digitsAt(text, at+3) != 2 || text[at+5] != ':' {
		return 0
	}
	for at < len(text) && (isDigit(text[at]) || strings.IndexByte(":.,Z+-]", text[at]) >= 0) {
		at++
	}
	if at < len(text) && text[at] == ' ' {
		at++
	}
	return at
}

func isDecimal(text string) bool {
	whole := digitsAt(text, 0)
	return whole > 0 && whole+1 < len(text) && text[whole] == '.' && whole+1+digitsAt(text, whole+1) == len(text)
}

func digitsAt(text string, at int) int {
	end := at
	for end < len(text) && isDigit(text[end]) {
		end++
	}
	return end - at
}

func isDigit(c byte) bool  { return c-'0' < 10 }
func isLower(c byte) bool  { return c-'a' < 26 }
func isUpper(c byte) bool  { return c-'A' < 26 }
func isLetter(c byte) bool { return isLower(c | 0x20) }
