// Package agents runs real, unmodified clients through the built proxy, against the strict
// fake provider. `make test-clients` runs the SDKs, and `make test-agents` the agents.
package agents
