// Package strategies decides what each step of a run sees, and keeps that
// within a token budget. It does no I/O: the same calls give the same prompts.
//
// [Compress] fits an agent's list of messages in one call.
//
// A [History] holds one run's outputs and feedback. Its caller's duties, in order:
//
//  1. Fill in the strategy with [WithDefaults], and call [NewHistory].
//  2. For each prompt, call [History.Fit]. While that returns a [Need], make the
//     call that it describes, pass the result to [History.Supply], store the note
//     that comes back, and call Fit again.
//  3. Store the [Fitted] note with its step, after that step's earlier notes.
//     Notes are opaque, and open in every later release.
//  4. When a step ends, [History.Append] its output and then its feedback.
//  5. With allow_peek, first pass each output to [History.Lookup].
//
// To continue a run, or to see exactly what an earlier step saw, call [Restore]
// with the stored texts and notes, and then Fit.
//
// [CutPages] cuts a list into pages. Package distill shortens a single text.
package strategies
