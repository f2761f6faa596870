package cli

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestATerminalGetsColoursAndNoOtherCodes(t *testing.T) {
	assert.Equal(t, "plain\n", coloursOnly("plain\n"))
	assert.Equal(t, "a\x1b[1;31mb\x1b[0m", coloursOnly("\x1b[2J\x1b]0;title\aa\x1b[1A\x1b[1;31mb\x1b"))
}
