// Package cluster drives runs and suites with Temporal. Only lineval-cluster
// links it.
//
// The store holds all state, and Temporal only decides which worker acts next.
// Each running run or suite has a workflow, which repeats one activity until that
// finds nothing left to do. Only ids pass through Temporal, so any workflow may be
// lost, started twice or started late with no harm.
//
// Storing a run and starting its workflow can't be one transaction. One more
// workflow therefore looks, from time to time, for what is stored as running and
// has none.
//
// Workflows in flight are replayed by later releases. Keep the names and payloads
// in workflows.go, guard any change to their steps with workflow.GetVersion, and
// add a history to testdata.
package cluster
