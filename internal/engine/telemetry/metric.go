package telemetry

import (
	"strings"
	"sync"
)

const (
	maxLabels = 4
	// Callers choose models' names, so without these limits they could grow memory at will.
	maxSeries     = 2000
	maxLabelBytes = 200
	overflow      = "other"
)

type labels [maxLabels]string

// metric is a Prometheus vector with a bounded number of series.
type metric[Series any] struct {
	labelCount int
	// create is the vector's WithLabelValues.
	create func(values ...string) Series

	mu     sync.Mutex
	series map[labels]Series
}

func newMetric[Series any](create func(...string) Series, labelCount int) *metric[Series] {
	return &metric[Series]{labelCount: labelCount, create: create, series: map[labels]Series{}}
}

// with returns the series of these label values, or past the limits that of "other".
func (m *metric[Series]) with(values ...string) Series {
	var key labels
	copy(key[:], values)
	m.mu.Lock()
	defer m.mu.Unlock()
	if series, ok := m.series[key]; ok {
		return series
	}
	for i := range m.labelCount {
		// Prometheus panics on a value that isn't UTF-8.
		if key[i] = strings.ToValidUTF8(key[i], "\uFFFD"); len(m.series) >= maxSeries || len(key[i]) > maxLabelBytes {
			key[i] = overflow
		}
	}
	m.series[key] = m.create(key[:m.labelCount]...)
	return m.series[key]
}
