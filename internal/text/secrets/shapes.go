package secrets

import "strings"

// urlPasswords finds the password in scheme://user:password@host, and a token
// that stands in the user's place.
func urlPasswords(row string) []span {
	const shortestToken = 16
	var spans []span
	for at := 0; ; {
		i := strings.Index(row[at:], "://")
		if i < 0 {
			return spans
		}
		at += i + len("://")
		url, _, _ := strings.Cut(row[at:], "://")
		url = url[:skip(url, 0, func(c byte) bool { return isVisible(c) && c != '"' })]
		// The last "@", since people don't escape their passwords.
		sign := strings.LastIndexByte(url, '@')
		if sign < 0 {
			continue
		}
		user, password, hasPassword := strings.Cut(url[:sign], ":")
		port := skip(password, 0, isDigit)
		if strings.Contains(user, "/") || port > 0 && strings.HasPrefix(password[port:], "/") {
			continue // The "@" is in the path.
		}
		if len(user) >= shortestToken {
			spans = append(spans, span{at, at + len(user)})
		}
		if hasPassword && password != "" {
			spans = append(spans, span{at + len(user) + 1, at + sign})
		}
	}
}

// tokenShape is how one issuer's tokens start, and what follows that.
type tokenShape struct {
	prefix   string
	body     func(byte) bool
	shortest int
}

var tokenShapes = [...]tokenShape{
	{"sk-", isWord, 12}, {"sk_live_", isWord, 8}, {"sk_test_", isWord, 8}, {"rk_live_", isWord, 8}, {"whsec_", isWord, 12},
	{"ghp_", isWord, 12}, {"gho_", isWord, 12}, {"ghu_", isWord, 12}, {"ghs_", isWord, 12}, {"ghr_", isWord, 12},
	{"github_pat_", isWord, 12}, {"glpat-", isName, 12}, {"dckr_pat_", isWord, 12}, {"dop_v1_", isWord, 12},
	{"xoxb-", isWord, 8}, {"xoxp-", isWord, 8}, {"xoxa-", isWord, 8}, {"xoxr-", isWord, 8}, {"xoxs-", isWord, 8}, {"xapp-", isWord, 8},
	{"AKIA", isAlnum, 12}, {"ASIA", isAlnum, 16}, {"AIza", isWord, 20}, {"ya29.", isName, 16}, {"GOCSPX-", isWord, 12},
	{"hf_", isAlnum, 20}, {"npm_", isAlnum, 20}, {"gsk_", isAlnum, 20}, {"xai-", isAlnum, 20}, {"pypi-Ag", isWord, 20},
	{"hvs.", isWord, 20}, {"SG.", isName, 30}, {"shpat_", isAlnum, 16}, {"AGE-SECRET-KEY-", isAlnum, 16},
	{"eyJ", isName, 16}, // A JSON web token.
	{"hooks.slack.com/", isUnquoted, 16}, {"discord.com/api/webhooks/", isUnquoted, 16},
}

// knownTokens finds tokens by their issuers' prefixes, at the start of a word.
func knownTokens(row string) []span {
	var spans []span
	for at := 0; at < len(row); {
		if end := knownTokenEnd(row, at); end > at {
			spans = append(spans, span{at, end})
			at = end
			continue
		}
		if row[at] == '\\' { // Past an escape such as \n, a word starts.
			at = min(at+2, len(row))
			continue
		}
		at = max(at+1, skip(row, at, isAlnum))
	}
	return spans
}

func knownTokenEnd(row string, at int) int {
	for i := range tokenShapes {
		shape := &tokenShapes[i]
		if row[at] != shape.prefix[0] || !strings.HasPrefix(row[at:], shape.prefix) {
			continue
		}
		body := at + len(shape.prefix)
		if end := skip(row, body, shape.body); end-body >= shape.shortest {
			return end
		}
	}
	return at
}

// randomWords finds long runs of base64 that look drawn at random. Such a run
// changes between capitals, small letters and digits at about two places in
// three, and a path or a camelCase name at one in three at most. Hex, as in a
// commit's name, has only two of those kinds.
func randomWords(row string) []span {
	const shortest, leastChanges = 32, 0.45
	var spans []span
	for at := 0; at < len(row); {
		end := skip(row, at, isBase64)
		if end-at >= shortest && changeRate(row[at:end]) >= leastChanges {
			spans = append(spans, span{at, end})
		}
		at = end + 1
	}
	return spans
}

// changeRate is zero unless the word has all three kinds of character.
func changeRate(word string) float64 {
	const lower, upper, digit = 1, 2, 4
	var seen, last, changes int
	for i := range len(word) {
		kind := last
		switch {
		case isLower(word[i]):
			kind = lower
		case isUpper(word[i]):
			kind = upper
		case isDigit(word[i]):
			kind = digit
		}
		if kind != last {
			changes++
		}
		seen, last = seen|kind, kind
	}
	if seen != lower|upper|digit {
		return 0
	}
	return float64(changes) / float64(len(word))
}
