package texts

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestServicesShareOneGate(t *testing.T) {
	a, b := New(nil, nil), New(nil, nil)
	assert.True(t, a.gate == b.gate)
	assert.Equal(t, DefaultGateSize, cap(a.gate))
}
