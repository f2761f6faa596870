package secrets

import "strings"

const (
	// maxKeyRows is how far a block's end is looked for. An armoured 8,192-bit
	// PGP key with a subkey has about 200 rows.
	maxKeyRows = 400
	// minKeyWord is the shortest run of base64 that is taken for part of a key
	// whose other end is missing.
	minKeyWord = 16
)

// maskKeyBlocks masks what stands between a private key's BEGIN and END lines.
// Where one of them is missing, as in an error message or a text read from the
// middle, it masks only the neighbouring rows that look like a key.
func maskKeyBlocks(rows []string) {
	var ends []int
	for i, row := range rows {
		if _, found := findArmour(row, "END"); found {
			ends = append(ends, i)
		}
	}
	done := 0
	for i := 0; i < len(rows); i++ {
		for len(ends) > 0 && ends[0] < i {
			ends = ends[1:]
		}
		if len(ends) > 0 && ends[0] == i {
			maskKeyTail(rows[done : i+1])
			done = i + 1
		}
		var open bool
		if rows[i], open = maskKeysInRow(rows[i]); !open {
			continue
		}
		if len(ends) > 0 && ends[0] == i {
			ends = ends[1:]
		}
		closed := len(ends) > 0 && ends[0]-i <= maxKeyRows
		for i+1 < len(rows) && (closed && i+1 < ends[0] || !closed && continuesKey(rows[i+1])) {
			i++
			rows[i] = Masked
		}
		done = i + 1
	}
}

// maskKeysInRow masks from each BEGIN to its END, and reports whether the last
// one is still open when the row ends.
func maskKeysInRow(row string) (masked string, open bool) {
	var spans []span
	for at := 0; !open; {
		begin, found := findArmour(row[at:], "BEGIN")
		if !found {
			break
		}
		body := span{at + begin.end, len(row)}
		end, closed := findArmour(row[body.start:], "END")
		if closed {
			body.end = body.start + end.start
		}
		if strings.TrimSpace(row[body.start:body.end]) != "" {
			spans = append(spans, body)
		}
		at, open = body.end, !closed
	}
	return replace(row, spans), open
}

// maskKeyTail masks backwards from the END in the last of the rows, unless that
// row has the BEGIN too.
func maskKeyTail(rows []string) {
	last := len(rows) - 1
	end, _ := findArmour(rows[last], "END")
	before := rows[last][:end.start]
	if _, begun := findArmour(before, "BEGIN"); begun {
		return
	}
	if strings.TrimSpace(before) != "" {
		rows[last] = Masked + rows[last][end.start:]
	}
	// The row just before END may be of any length.
	for i := last - 1; i >= 0 && (hasKeyWord(rows[i]) || i == last-1 && i > 0 && hasKeyWord(rows[i-1])); i-- {
		rows[i] = Masked
	}
}

// findArmour finds such as "BEGIN RSA PRIVATE KEY-----" with its dashes.
func findArmour(row, edge string) (span, bool) {
	const label, longestLabel = "PRIVATE KEY", 40
	for at := 0; ; {
		i := strings.Index(row[at:], edge+" ")
		if i < 0 {
			return span{}, false
		}
		start := at + i
		at = start + len(edge)
		j := strings.Index(row[at:min(len(row), at+longestLabel)], label)
		if j < 0 {
			continue
		}
		end := at + j + len(label)
		if strings.HasPrefix(row[end:], " BLOCK") {
			end += len(" BLOCK")
		}
		return span{len(strings.TrimRight(row[:start], "-")), skip(row, end, func(c byte) bool { return c == '-' })}, true
	}
}

func continuesKey(row string) bool {
	return hasKeyWord(row) || strings.TrimSpace(row) == "" || strings.Contains(row, "Proc-Type:") || strings.Contains(row, "DEK-Info:")
}

// hasKeyWord looks at the row's last word, since logs put a time before it.
func hasKeyWord(row string) bool {
	row = strings.TrimRight(row, "= \t\r\"',")
	word := row[strings.LastIndexAny(row, " \t\"'")+1:]
	return len(word) >= minKeyWord && skip(word, 0, isBase64) == len(word)
}
