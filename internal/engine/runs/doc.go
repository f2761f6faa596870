// Package runs drives loops: it does their effects, stores each result, and
// serves the RPCs about runs.
//
// The store holds all state. An Engine's operations (Evaluate, Advance,
// CancelRun, …) change a run's stored state, hand a running run to a Driver, and
// watch the store for the outcome. They need not be in the process that drives it.
//
// A Driver calls Engine.TakeTurns, which opens a Session. Each Session.Turn
// does one effect and commits its result at the run's next sequence number. A
// turn is safe to repeat and to race, since only one commit can take a number.
// Local takes turns in a goroutine; a workflow engine can do the same in
// activities.
package runs
