package report

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestCellsThatASpreadsheetWouldRunOrChangeAreMarked(t *testing.T) {
	for _, cell := range []string{
		"=1+1", "+1", "-1+cmd", "@SUM(A1)", " \n=1", "\tx", "\rx", "＝1", "'quoted",
		"007", "1e5", "1.50", "12345678901234567890", "1,234", "3/4", "2024-01-02", "10:30 pm", "$5", "(42)", "50%", "MARCH1", "1-Feb", "true",
	} {
		require.Equal(t, "'"+cell, asText(cell))
	}
	for _, cell := range []string{"", "0", "42", "-3", "2.5", "a=b", "18 apples", "May I?", "日本語"} {
		require.Equal(t, cell, asText(cell))
	}
}
