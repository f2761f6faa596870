package command

import (
	"slices"
	"strings"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/text/shellwords"
)

// Policy says which commands may run, and what they must not see. The zero
// Policy refuses every command.
type Policy struct {
	// Any allows every command, for specs that are the user's own.
	Any     bool
	Allowed [][]string
	// SecretVariables are left out of a command's environment, and so is any
	// other variable with the same value.
	SecretVariables []string
}

// Check refuses an argv that isn't allowed, word for word.
func (p Policy) Check(argv []string) error {
	if p.Any || slices.ContainsFunc(p.Allowed, func(allowed []string) bool { return slices.Equal(allowed, argv) }) {
		return nil
	}
	return fault.New(fault.Denied, "COMMAND_NOT_ALLOWED",
		"this server doesn't allow the command; start it with --allow-command %.2000s", shellwords.Quote(shellwords.Join(argv)))
}

func (p Policy) environment(all []string) []string {
	var secrets []string
	for _, variable := range all {
		if name, value, _ := strings.Cut(variable, "="); slices.Contains(p.SecretVariables, name) {
			secrets = append(secrets, value)
		}
	}
	return slices.DeleteFunc(all, func(variable string) bool {
		name, value, _ := strings.Cut(variable, "=")
		// Local servers take placeholder keys such as "1", which other variables share.
		const shortestRealKey = 8
		return slices.Contains(p.SecretVariables, name) || len(value) >= shortestRealKey && slices.Contains(secrets, value)
	})
}
