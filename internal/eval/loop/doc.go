// Package loop is one run as a pure state machine: it has no clock, network,
// disk or goroutine. Its caller's duties, in order:
//
//  1. Compile the spec, and Restore a Loop from the run's head and stored steps.
//     A new run is restored like any other, from no steps.
//  2. Call Next. If it returns an Effect, carry that out, and Apply the Result.
//     Of tool calls, apply those that have ended, and leave the others running.
//  3. Tell the loop the time that has passed, with AddElapsed.
//  4. Store Changes and the Head together, then call MarkStored. Only then may
//     anything outside see them, or the next effect begin.
//  5. Repeat from 2 while the run's state is RUNNING. If it is WAITING, Answer
//     takes the place of step 2.
//
// Everything that decides what comes next is in what was stored, so a loop that
// is restored after any commit goes on exactly as the live one would have.
package loop
