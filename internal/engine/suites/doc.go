// Package suites runs a spec over a data set, scores the runs and compares
// variants. It serves SuiteService.
//
// All of a suite's state is in the store. The RPCs only change that state and
// tell a Launcher; Drive does the work, in this process or another. Drive may be
// repeated, raced or killed at any point, because:
//
//   - a run's id comes from its position in the suite, so starting it again joins it;
//   - an outcome and the counts that include it are stored together, and only
//     if that position has no final outcome;
//   - asking to score again or to retry raises a count in the head, which
//     invalidates the outcomes concerned without rewriting them.
package suites
