// Package fault is the one error type that reaches callers. Lower packages say
// what kind of fault it is; the server alone turns that into a status code.
package fault

import (
	"errors"
	"fmt"
)

// Kind says whose fault an error is, and whether trying again can help.
type Kind int

// The kinds. An error that isn't an *Error counts as Internal.
const (
	Internal Kind = iota
	Invalid
	NotFound
	AlreadyExists
	Precondition
	Aborted
	OutOfRange
	Exhausted
	Denied
	Unauthenticated
	Unavailable
	DataLoss
)

// Error is a fault with a message for people and a reason for programs.
type Error struct {
	Kind Kind
	// Reason is a stable UPPER_SNAKE name, such as RUN_NOT_FOUND.
	Reason string
	// Field is the path of the request's field at fault, if one is.
	Field string
	err   error
}

// New formats its message as fmt.Errorf does, so %w keeps a cause.
func New(kind Kind, reason, format string, args ...any) *Error {
	return &Error{Kind: kind, Reason: reason, err: fmt.Errorf(format, args...)}
}

// Field reports a wrong value at a path such as "context.token_budget".
func Field(path, format string, args ...any) *Error {
	e := New(Invalid, "INVALID_FIELD", format, args...)
	e.Field = path
	return e
}

// Under moves an error's field below parent. An error that isn't an *Error
// becomes a wrong value at parent, and nil stays nil.
func Under(parent string, err error) error {
	if err == nil {
		return nil
	}
	e, ok := errors.AsType[*Error](err)
	if !ok {
		return Field(parent, "%w", err)
	}
	moved := *e
	switch {
	case e.Field != "":
		moved.Field = parent + "." + e.Field
	case e.Kind == Invalid:
		moved.Field = parent
	}
	return &moved
}

// Of returns the *Error in err's chain, or wraps err as an internal one.
func Of(err error) *Error {
	if e, ok := errors.AsType[*Error](err); ok {
		return e
	}
	return &Error{Kind: Internal, Reason: "INTERNAL", err: err}
}

// Is reports whether err is a fault with this reason.
func Is(err error, reason string) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && e.Reason == reason
}

func (e *Error) Error() string {
	if e.Field == "" {
		return e.err.Error()
	}
	return e.Field + ": " + e.err.Error()
}

// Unwrap returns the message without its field, and through it the cause.
func (e *Error) Unwrap() error { return e.err }
