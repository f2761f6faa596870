package telemetry

import (
	"bytes"
	"strconv"
	"strings"
	"testing"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestPrometheusReadsAHistogramWithAnyLabel(t *testing.T) {
	const odd = "a\"} 1\n# \\n 日本語"
	f := &family{name: "x_seconds", kind: "histogram", help: "X.", labelNames: []string{"model"}, bounds: []float64{1, 2}}
	for _, value := range []float64{0.5, 1, 1.5, 9} {
		f.add(value, labels{odd})
	}
	var page bytes.Buffer
	f.write(&page)
	parser := expfmt.NewTextParser(model.LegacyValidation)
	parsed, err := parser.TextToMetricFamilies(&page)
	require.NoError(t, err)
	require.Len(t, parsed["x_seconds"].GetMetric(), 1)
	metric := parsed["x_seconds"].GetMetric()[0]
	assert.Equal(t, odd, metric.GetLabel()[0].GetValue())
	var counts []uint64
	for _, bucket := range metric.GetHistogram().GetBucket() {
		counts = append(counts, bucket.GetCumulativeCount())
	}
	assert.Equal(t, []uint64{2, 3, 4}, counts)
	assert.Equal(t, 12.0, metric.GetHistogram().GetSampleSum())
}

func TestCallersCannotGrowAFamilyWithoutLimit(t *testing.T) {
	f := &family{labelNames: []string{"model"}}
	f.add(1, labels{strings.Repeat("x", longestLabel+1)})
	for i := range mostSeries + 9 {
		f.add(1, labels{strconv.Itoa(i)})
	}
	assert.Len(t, f.series, mostSeries)
	assert.Equal(t, 11.0, f.series[labels{overflow}].sum)
}
