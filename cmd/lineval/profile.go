//go:build profile

package main

import (
	"cmp"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"runtime/pprof"
)

// With -tags profile, each process writes its CPU and allocation profiles into
// the folder in LINEVAL_PROFILES.
func init() {
	plain := run
	run = func(args []string) int {
		cpu, heap := createProfile("cpu"), createProfile("heap")
		if err := pprof.StartCPUProfile(cpu); err != nil {
			log.Fatal(err)
		}
		code := plain(args)
		pprof.StopCPUProfile()
		if err := cmp.Or(pprof.WriteHeapProfile(heap), cpu.Close(), heap.Close()); err != nil {
			log.Fatal(err)
		}
		return code
	}
}

func createProfile(kind string) *os.File {
	file, err := os.Create(filepath.Join(os.Getenv("LINEVAL_PROFILES"), fmt.Sprintf("%s-%d.prof", kind, os.Getpid())))
	if err != nil {
		log.Fatal(err)
	}
	return file
}
