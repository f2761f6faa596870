// Package paging is the one rule by which lineval cuts anything into pages:
// CutPages, Peek, list replies and the asks of a distillation.
package paging

import "iter"

// Page is a run of neighbouring items, counted from 0, and their total length.
type Page struct {
	Start, Count int
	Length       int64
}

// Cut is greedy and keeps order. A page ends before the first item that no
// longer fits, unless it would be empty. It reads one length past each page
// that it yields, so the first page of an endless list costs only that page.
func Cut(lengths iter.Seq[int], budget int) iter.Seq[Page] {
	return func(yield func(Page) bool) {
		var page Page
		for length := range lengths {
			if page.Count > 0 && int64(length) > int64(budget)-page.Length {
				if !yield(page) {
					return
				}
				page = Page{Start: page.Start + page.Count}
			}
			page.Count++
			page.Length += int64(length)
		}
		if page.Count > 0 {
			yield(page)
		}
	}
}

// First returns Cut's first page, which is empty only if there are no items.
func First(lengths iter.Seq[int], budget int) Page {
	for page := range Cut(lengths, budget) {
		return page
	}
	return Page{}
}

// Lengths measures items one at a time, as they are needed.
func Lengths[T any](items []T, measure func(T) int) iter.Seq[int] {
	return func(yield func(int) bool) {
		for _, item := range items {
			if !yield(measure(item)) {
				return
			}
		}
	}
}
