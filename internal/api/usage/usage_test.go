package usage_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/lineval/lineval/internal/api/usage"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

func TestTheCountOfCallsNeverWraps(t *testing.T) {
	total := usage.Add(nil, &pb.Usage{ModelCalls: math.MaxInt32 - 3})
	assert.EqualValues(t, math.MaxInt32-1, usage.Add(total, &pb.Usage{ModelCalls: 2}).GetModelCalls())
	assert.EqualValues(t, math.MaxInt32, usage.Add(total, &pb.Usage{ModelCalls: 2}).GetModelCalls())
}
