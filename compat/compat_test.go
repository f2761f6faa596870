package main

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type onePackage struct{ *types.Package }

func (p onePackage) Import(string) (*types.Package, error) { return p.Package, nil }

// features lists a public package that may use an internal one, as "in".
func features(t *testing.T, source [2]string) []string {
	check := func(path, source string, imported *types.Package) *types.Package {
		files := token.NewFileSet()
		file, err := parser.ParseFile(files, "", source, 0)
		require.NoError(t, err)
		pkg, err := (&types.Config{Importer: onePackage{imported}}).Check(module+path, files, []*ast.File{file}, nil)
		require.NoError(t, err)
		return pkg
	}
	internal := check("internal/in", "package in; const Used = 0;"+source[1], nil)
	return listAPI([]*types.Package{check("p", `package p; import "in"; const _ = in.Used;`+source[0], internal)})
}

func TestOnlyBreaksLoseALine(t *testing.T) {
	for name, c := range map[string]struct {
		before, after [2]string
		breaks        bool
	}{
		"additions":             {[2]string{"type T struct{A int}"}, [2]string{"type T struct{A, B int}; func (T) M() {}; func F() {}"}, false},
		"a parameter's name":    {[2]string{"func F(a int, f func(b any)) {}"}, [2]string{"func F(x int, g func(y interface{})) {}"}, false},
		"a move behind alias":   {[2]string{"type T struct{A int}; func F(T) {}"}, [2]string{"type T = in.U; func F(in.U) {}", "type U struct{A int}"}, false},
		"a hidden parameter":    {[2]string{"func F(*in.U) {}", "type U struct{A int}"}, [2]string{"func F(*in.U) {}", "type U struct{}"}, false},
		"a removal":             {[2]string{"func F() {}"}, [2]string{"func G() {}"}, true},
		"a new option":          {[2]string{"func F() {}"}, [2]string{"func F(...int) {}"}, true},
		"a constant's value":    {[2]string{"const C = 1"}, [2]string{"const C = 2"}, true},
		"a field behind alias":  {[2]string{"type T = in.U", "type U struct{A int}"}, [2]string{"type T = in.U", "type U struct{A string}"}, true},
		"what a result reaches": {[2]string{"var V in.U", "type U struct{A []W}; type W struct{B int}"}, [2]string{"var V in.U", "type U struct{A []W}; type W struct{}"}, true},
		"a promoted field":      {[2]string{"type T struct{u}; type u struct{A int}"}, [2]string{"type T struct{u}; type u struct{}"}, true},
		"a pointer receiver":    {[2]string{"type T int; func (T) M() {}"}, [2]string{"type T int; func (*T) M() {}"}, true},
		"an interface's method": {[2]string{"type I interface{M()}"}, [2]string{"type I interface{M(); N()}"}, true},
		"comparing":             {[2]string{"type T struct{}"}, [2]string{"type T struct{a []int}"}, true},
	} {
		after := features(t, c.after)
		lost := slices.DeleteFunc(features(t, c.before), func(line string) bool { return slices.Contains(after, line) })
		assert.Equal(t, c.breaks, len(lost) > 0, "%s: lost %q", name, lost)
	}
}

func TestReadHelp(t *testing.T) {
	subcommands, flags := readHelp(`Examples:
      --not-a-flag

Available Commands:
  run         Run it

Flags:
  -n, --count int   how many
      --new         start anew

Global Flags:
      --db file   where
`)
	assert.Equal(t, []string{"run"}, subcommands)
	assert.Equal(t, []string{"--count=", "-n is --count=", "--new", "--db="}, flags)
}
