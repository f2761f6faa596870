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
	// Any allows every command, variable and workspace, for specs that are the user's own.
	Any     bool
	Allowed [][]string
	// A file or a variable can turn an allowed command into any other, so specs
	// need leave for a workspace, and for each name that they set.
	AllowWorkspace bool
	AllowedEnv     []string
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

// CheckEnv refuses a variable that specs may not set.
func (p Policy) CheckEnv(name string) error {
	if p.Any || slices.Contains(p.AllowedEnv, name) {
		return nil
	}
	return fault.New(fault.Denied, "ENV_NOT_ALLOWED",
		"this server doesn't let specs set the variable; start it with --allow-env %.200s", shellwords.Quote(name))
}

// CheckWorkspace refuses a workspace, unless specs may have one.
func (p Policy) CheckWorkspace() error {
	if p.Any || p.AllowWorkspace {
		return nil
	}
	return fault.New(fault.Denied, "WORKSPACE_NOT_ALLOWED", "this server doesn't allow workspaces; start it with --allow-workspace")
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
