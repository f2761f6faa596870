// Package split cuts a text into parts, and never copies or rewrites it.
//
// [Split] numbers a text's lines, records or sentences: the units that a user
// counts and asks for.
//
// [Parse] finds its structure. It returns the text's pieces as byte ranges, in
// order. A piece is a line, except that JSON is cut into its members, a long
// escaped string into the pieces of what it quotes, and a line that redraws
// itself into its frames. Only white space, or its escapes, lies between pieces.
//
// A piece has parents, without which it would be misread: a diff's file and hunk,
// a commit and its subject, a directory, the keys on a JSON path and the record's
// identifying fields, a table's header, the enclosing function or section.
// Whoever shows a piece shows its parents too:
//
//	outline := split.Parse(text)
//	show(outline.Pieces[i])
//	for parent := range outline.Parents(i) {
//		show(outline.Pieces[parent])
//	}
//
// Distill does that unless its request sets `flat`. The history compressor must
// set it where it renders a view's units itself, to keep its prompts as they are.
//
// One text may mix formats, as a log that prints a diff does. What is malformed
// or cut stays lines. Time and memory are linear in the text.
package split
