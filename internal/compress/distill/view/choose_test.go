package view_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lineval/lineval/internal/compress/distill/view"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// jobWithErrors has 100 lines, of which 20 and 70 are errors.
func jobWithErrors(t *testing.T, maxLines int32) *view.Job {
	routine := func(count int) string { return strings.Repeat("a test is ok\n", count) }
	job, err := view.New(routine(19)+"ERROR: no disk\n"+routine(49)+"ERROR: lost the lock\n"+routine(30), &pb.DistillRequest{MaxLines: maxLines})
	require.NoError(t, err)
	return job
}

func TestAnUnansweredRangeGetsItsShare(t *testing.T) {
	res := jobWithErrors(t, 8).Render(view.Choice{Units: []int{3}, Unanswered: []view.Range{{First: 51, Last: 100}}})
	kept := keptUnits(res)
	require.Len(t, kept, 1+4)
	assert.Equal(t, 3, kept[0])
	assert.Greater(t, kept[1], 50)
	assert.Contains(t, kept, 70)
	assert.Empty(t, res.GetWarnings())
}

func TestTrimmingKeepsTheBestOfAChoice(t *testing.T) {
	res := jobWithErrors(t, 1).Render(view.Choice{Units: []int{40, 70, 90}})
	assert.Equal(t, []int{70}, keptUnits(res))
	assert.Len(t, res.GetWarnings(), 1)
}

func TestChoosingNothingLeavesOneMarker(t *testing.T) {
	assert.Equal(t, "[… lines 1-100]", jobWithErrors(t, 8).Render(view.Choice{}).GetView())
}
