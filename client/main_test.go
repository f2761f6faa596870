package client_test

import (
	"log"
	"os"
	"path/filepath"
	"testing"

	"github.com/lineval/lineval/internal/testkit/enginetest"
)

// TestMain puts the built lineval on PATH for the examples, with a database of its own.
func TestMain(m *testing.M) {
	folder, err := os.MkdirTemp("", "lineval")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(folder)
	binary := enginetest.Build(outsideTests{}, "lineval", "./cmd/lineval")
	_ = os.Setenv("PATH", filepath.Dir(binary)+string(os.PathListSeparator)+os.Getenv("PATH"))
	_ = os.Setenv("LINEVAL_DB", filepath.Join(folder, "lineval.db"))
	_ = os.Unsetenv("LINEVAL_CONFIG")
	m.Run()
}

type outsideTests struct{ testing.TB }

func (outsideTests) Helper()                           {}
func (outsideTests) Name() string                      { return "TestMain" }
func (outsideTests) Errorf(format string, args ...any) { log.Printf(format, args...) }
func (outsideTests) FailNow()                          { os.Exit(1) }
