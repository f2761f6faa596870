package secrets

import "strings"

// suggestion is how surely a name says that its value is a secret.
type suggestion int

const (
	harmless suggestion = iota
	// mentioned is such as KEY_FOR_DEPLOY, but also KeyError or token_test.go.
	mentioned
	// named ends in the telling word: DB_PASSWORD, apiKey, x-auth-token.
	named
)

func suggests(name string) suggestion {
	if name == "PWD" { // The shell's working directory.
		return harmless
	}
	found := harmless
	for start := 0; start < len(name); {
		end := wordEnd(name, start)
		switch {
		case end == start:
			end++
		case isSecretWord(strings.ToLower(name[start:end])):
			found = named
		case found == named && !isQualifier(strings.ToLower(name[start:end])):
			found = mentioned
		}
		start = end
	}
	return found
}

// wordEnd splits snake_case, kebab-case and camelCase, and APIKey after API.
func wordEnd(name string, start int) int {
	capitals := skip(name, start, isUpper)
	if capitals-start > 1 && capitals < len(name) && isLower(name[capitals]) {
		return capitals - 1
	}
	return skip(name, capitals, isLower)
}

func isSecretWord(word string) bool {
	switch word {
	case "key", "keys", "pass", "pwd", "pw", "auth", "authorization", "cookie", "creds", "pat", "dsn", "sig", "signature", "sessionid", "jwt":
		return true
	}
	// These also end names that have no separators, such as PGPASSWORD.
	for _, ending := range [...]string{
		"password", "passwords", "passwd", "passphrase", "secret", "secrets", "token", "credential", "credentials",
		"apikey", "accesskey", "secretkey", "privatekey", "authkey", "sshkey", "dbpass", "storepass", "keypass", "sshpass",
	} {
		if strings.HasSuffix(word, ending) {
			return true
		}
	}
	return false
}

// isQualifier is for words that leave a name a secret's: SECRET_KEY_BASE.
func isQualifier(word string) bool {
	switch word {
	case "id", "base", "value", "hash", "data", "string", "prod", "production", "staging", "dev", "old", "new", "confirmation":
		return true
	}
	return false
}
