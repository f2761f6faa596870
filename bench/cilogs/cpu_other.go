//go:build !unix

package main

import "time"

// cpuTime isn't measured here.
func cpuTime() time.Duration { return 0 }
