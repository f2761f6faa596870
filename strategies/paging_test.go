package strategies_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lineval/lineval/internal/api/fault"
	pb "github.com/lineval/lineval/proto/lineval/v1"
	"github.com/lineval/lineval/strategies"
)

func ExampleCutPages() {
	cut, _ := strategies.CutPages(&pb.CutPagesRequest{Lengths: []int32{40, 30, 20, 10}, Budget: 60})
	for _, page := range cut.GetPages() {
		fmt.Println(page.GetStart(), page.GetCount(), page.GetLength())
	}
	// Output:
	// 0 1 40
	// 1 3 60
}

func TestCutPages(t *testing.T) {
	mixed := []string{"a😀", "日本", "hello world"}
	for want, req := range map[string]*pb.CutPagesRequest{
		"":                                  {Budget: 60},
		"(0,3)=60":                          {Budget: 60, Lengths: []int32{10, 20, 30}},
		"(0,2)=60 (2,1)=1":                  {Budget: 60, Lengths: []int32{30, 30, 1}},
		"(0,1)=10 (1,1)=100 (2,1)=10":       {Budget: 60, Lengths: []int32{10, 100, 10}},
		"(0,1)=0 (1,1)=100 (2,2)=0":         {Budget: 60, Lengths: []int32{0, 100, 0, 0}},
		"(0,1)=2147483647 (1,1)=2147483647": {Budget: math.MaxInt32, Lengths: []int32{math.MaxInt32, math.MaxInt32}},
		"(0,2)=4 (2,1)=11":                  {Budget: 4, Items: mixed},
		"(0,1)=3 (1,1)=2 (2,1)=11":          {Budget: 4, Items: mixed, Unit: pb.LengthUnit_LENGTH_UNIT_UTF16},
		"(0,1)=5 (1,1)=6 (2,1)=11":          {Budget: 4, Items: mixed, Unit: pb.LengthUnit_LENGTH_UNIT_BYTES},
		"(0,1)=2":                           {Budget: 4, Items: mixed[2:], Unit: pb.LengthUnit_LENGTH_UNIT_TOKENS},
	} {
		cut, err := strategies.CutPages(req)
		require.NoError(t, err)
		var got []string
		for _, page := range cut.GetPages() {
			got = append(got, fmt.Sprintf("(%d,%d)=%d", page.GetStart(), page.GetCount(), page.GetLength()))
		}
		assert.Equal(t, want, strings.Join(got, " "))
	}
}

func TestCutPagesNamesTheWrongField(t *testing.T) {
	for field, req := range map[string]*pb.CutPagesRequest{
		"budget":     {Lengths: []int32{1}},
		"lengths[1]": {Budget: 1, Lengths: []int32{1, -1}},
		"items":      {Budget: 1, Lengths: []int32{1}, Items: []string{"a"}},
		"unit":       {Budget: 1, Unit: 99},
		"tokenizer":  {Budget: 1, Tokenizer: "words"},
	} {
		_, err := strategies.CutPages(req)
		require.Error(t, err)
		assert.Equal(t, fault.Invalid, fault.Of(err).Kind)
		assert.Equal(t, field, fault.Of(err).Field)
	}
}

func TestCutPagesIsGreedyAndLosesNothing(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		req := &pb.CutPagesRequest{Budget: 1 + random.Int32N(60)}
		for range random.IntN(30) {
			req.Lengths = append(req.Lengths, random.Int32N(40))
		}
		cut, err := strategies.CutPages(req)
		require.NoError(t, err)
		next := int32(0)
		for _, page := range cut.GetPages() {
			require.Equal(t, next, page.GetStart())
			next += page.GetCount()
			var sum int64
			for _, length := range req.Lengths[page.GetStart():next] {
				sum += int64(length)
			}
			require.Equal(t, sum, page.GetLength())
			require.True(t, page.GetCount() == 1 || sum <= int64(req.Budget))
			if int(next) < len(req.Lengths) {
				require.Greater(t, sum+int64(req.Lengths[next]), int64(req.Budget))
			}
		}
		require.Len(t, req.Lengths, int(next))
	}
}
