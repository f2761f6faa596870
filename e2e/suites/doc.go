// Package suites tests `lineval suite` and its neighbours through the built binary.
package suites
