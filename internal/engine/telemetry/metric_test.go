package telemetry

import (
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	pb "github.com/lineval/lineval/proto/lineval/v1"
)

func TestOddLabelsAndCountsNeitherPanicNorGrowWithoutLimit(t *testing.T) {
	m := newMetrics()
	m.addUsage("p", "a\"\n\xff", &pb.Usage{InputTokens: -1, CostUsd: new(-1.0)})
	m.cost.with("p", strings.Repeat("x", maxLabelBytes+1)).Inc()
	for i := range maxSeries + 9 {
		m.cost.with("p", strconv.Itoa(i)).Inc()
	}
	page := httptest.NewRecorder()
	(&Telemetry{metrics: m}).Handler().ServeHTTP(page, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	text := page.Body.String()
	assert.Equal(t, maxSeries+1, strings.Count(text, "\nlineval_model_cost_usd_total{"))
	for _, line := range []string{`{model="a\"\n` + "\uFFFD" + `",provider="p"} 0`, `{model="other",provider="p"} 1`, `{model="other",provider="other"} 11`} {
		assert.True(t, strings.Contains(text, "lineval_model_cost_usd_total"+line+"\n"), line)
	}
}
