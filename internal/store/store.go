// Package store says what the engine needs from a database. A write has reached
// the disk when its call returns. Every method is safe for concurrent use, also
// from several processes, and every implementation passes storetest.
package store

import "io"

// Store is a whole database.
type Store interface {
	Runs
	Texts
	Suites
	io.Closer
}

// The reasons of the faults that callers act on.
const (
	ReasonRunNotFound    = "RUN_NOT_FOUND"
	ReasonRunExists      = "RUN_EXISTS"
	ReasonHandleNotFound = "HANDLE_NOT_FOUND"
	// ReasonStale means that someone else committed to the run first.
	ReasonStale = "RUN_CHANGED"
)

// The reasons of the faults that a capture gives.
const (
	ReasonNotACapture     = "NOT_A_CAPTURE"
	ReasonCaptureConflict = "CAPTURE_CONFLICT"
	ReasonCaptureGap      = "CAPTURE_GAP"
	ReasonCaptureTooLarge = "CAPTURE_TOO_LARGE"
)

// The reasons of the faults that the database itself can give to any call.
const (
	ReasonDiskFull    = "DISK_FULL"
	ReasonReadOnly    = "DATABASE_READ_ONLY"
	ReasonCorrupt     = "DATABASE_CORRUPT"
	ReasonForeign     = "DATABASE_FOREIGN"
	ReasonNewer       = "DATABASE_NEWER"
	ReasonUnavailable = "DATABASE_UNAVAILABLE"
)

// Presence tells which of the processes that share a database are alive, so
// that one at a time drives a run.
type Presence interface {
	// Self names this process, as a run's owner.
	Self() string
	// Alive reports whether the named owner still has the database open.
	Alive(owner string) bool
}
