package main

import (
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"slices"
	"strings"
)

const module = "github.com/lineval/lineval/"

var publicPackages = []string{"./client/...", "./proto/...", "./server/...", "./strategies/..."}

// goFeatures lists the exported API of the public packages, from the compiler's export data.
func goFeatures() ([]string, error) {
	const format = "{{.ImportPath}}\t{{.Export}}\t{{and (not .DepOnly) (ne .Name `main`)}}"
	listing, err := output("go", append([]string{"list", "-export", "-deps", "-f", format}, publicPackages...)...)
	if err != nil {
		return nil, err
	}
	exports := map[string]string{}
	load := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(exports[path]) })
	var packages []*types.Package
	for line := range strings.Lines(listing) {
		fields := strings.Split(strings.TrimSpace(line), "\t")
		exports[fields[0]] = fields[1]
		if fields[2] == "true" && !isInternal(fields[0]) {
			pkg, err := load.Import(fields[0])
			if err != nil {
				return nil, err
			}
			packages = append(packages, pkg)
		}
	}
	return listAPI(packages), nil
}

func isInternal(path string) bool {
	return strings.HasPrefix(path, module) && strings.Contains(path+"/", "/internal/")
}

// apiList names each type as users write it, and lists its members wherever it is
// defined. So a type may move behind an alias, and is still checked there.
// (golang.org/x/exp/apidiff reports that move as a break, and doesn't look behind the alias.)
type apiList struct {
	features []string
	// names has the public name of each type that has one.
	names map[*types.TypeName]string
	// reached are the types whose members users can get at.
	reached []*types.Named
}

func listAPI(packages []*types.Package) []string {
	var objects []types.Object
	for _, pkg := range packages {
		for _, name := range pkg.Scope().Names() {
			if token.IsExported(name) {
				objects = append(objects, pkg.Scope().Lookup(name))
			}
		}
	}
	l := &apiList{names: map[*types.TypeName]string{}}
	for _, object := range objects {
		named, ok := types.Unalias(object.Type()).(*types.Named)
		if _, isType := object.(*types.TypeName); ok && isType && isHidden(named.Obj()) && l.names[named.Obj()] == "" {
			l.names[named.Obj()] = qualified(object)
		}
	}
	for _, object := range objects {
		name, typ := qualified(object), l.format(object.Type(), true)
		switch object := object.(type) {
		case *types.Const:
			l.add("%s const %s = %s", name, typ, object.Val().ExactString())
		case *types.Var:
			l.add("%s var %s", name, typ)
		case *types.Func:
			l.add("%s %s", name, typ)
		case *types.TypeName:
			if typ != name {
				l.add("%s = %s", name, typ)
			}
		}
	}
	for i := 0; i < len(l.reached); i++ {
		l.addMembers(l.reached[i])
	}
	return l.features
}

func isOurs(object types.Object) bool {
	return object.Pkg() != nil && strings.HasPrefix(object.Pkg().Path(), module)
}

// isHidden reports whether users can't name a type where it is defined.
func isHidden(name *types.TypeName) bool {
	return isOurs(name) && (!name.Exported() || isInternal(name.Pkg().Path()))
}

func qualified(object types.Object) string {
	if object.Pkg() == nil {
		return object.Name()
	}
	return strings.TrimPrefix(object.Pkg().Path(), module) + "." + object.Name()
}

func (l *apiList) add(format string, args ...any) {
	l.features = append(l.features, fmt.Sprintf(format, args...))
}

func (l *apiList) addMembers(named *types.Named) {
	name := l.name(named.Obj())
	// New RPCs and fields are additions, and buf checks those.
	generated := strings.HasPrefix(name, "proto/")
	switch underlying := named.Underlying().(type) {
	case *types.Struct:
		l.add("%s type%s struct", name, l.typeParams(named.TypeParams()))
		if types.Comparable(named) && !generated {
			l.add("%s is comparable", name)
		}
		l.addFields(name, underlying, 0)
	case *types.Interface:
		l.add("%s type%s interface", name, l.typeParams(named.TypeParams()))
		var methods []string
		for method := range underlying.Methods() {
			methods = append(methods, method.Name())
		}
		// Users may implement it, so a new method breaks them.
		if !generated && !slices.ContainsFunc(methods, func(m string) bool { return !token.IsExported(m) }) {
			l.add("%s has only the methods %s", name, methods)
		}
	default:
		l.add("%s type%s %s", name, l.typeParams(named.TypeParams()), l.format(underlying, true))
	}
	for kind, receiver := range map[string]types.Type{"method": named, "pointer method": types.NewPointer(named)} {
		for selection := range types.NewMethodSet(receiver).Methods() {
			if method := selection.Obj().(*types.Func); method.Exported() {
				l.add("%s %s %s %s", name, kind, method.Name(), l.signature(method.Signature(), types.IsInterface(named)))
			}
		}
	}
}

// addFields includes those that embedded structs promote.
func (l *apiList) addFields(name string, s *types.Struct, depth int) {
	const maxDepth = 4 // A struct can embed a pointer to itself.
	for field := range s.Fields() {
		if field.Exported() {
			l.add("%s field %s %s", name, field.Name(), l.format(field.Type(), true))
		}
		inner := field.Type().Underlying()
		if pointer, ok := inner.(*types.Pointer); ok {
			inner = pointer.Elem().Underlying()
		}
		if embedded, ok := inner.(*types.Struct); ok && field.Embedded() && depth < maxDepth {
			l.addFields(name, embedded, depth+1)
		}
	}
}

func (l *apiList) name(name *types.TypeName) string {
	switch {
	case l.names[name] != "":
		return l.names[name]
	case isHidden(name):
		return "hidden." + name.Name()
	}
	return qualified(name)
}

// format writes a type without aliases or parameters' names. If users can hold
// a value of it, our types in it are reached.
func (l *apiList) format(t types.Type, held bool) string {
	switch t := types.Unalias(t).(type) {
	case *types.Named:
		if held && isOurs(t.Obj()) && !slices.Contains(l.reached, t.Origin()) {
			l.reached = append(l.reached, t.Origin())
		}
		var args []string
		for arg := range t.TypeArgs().Types() {
			args = append(args, l.format(arg, held))
		}
		return l.name(t.Obj()) + bracketed(args)
	case *types.Pointer:
		return "*" + l.format(t.Elem(), held)
	case *types.Slice:
		return "[]" + l.format(t.Elem(), held)
	case *types.Array:
		return fmt.Sprintf("[%d]%s", t.Len(), l.format(t.Elem(), held))
	case *types.Map:
		return "map[" + l.format(t.Key(), held) + "]" + l.format(t.Elem(), held)
	case *types.Chan:
		return [...]string{types.SendRecv: "chan ", types.SendOnly: "chan<- ", types.RecvOnly: "<-chan "}[t.Dir()] + l.format(t.Elem(), held)
	case *types.Signature:
		return l.signature(t, false)
	case *types.TypeParam:
		return fmt.Sprintf("$%d", t.Index())
	case *types.Basic:
		return types.Typ[t.Kind()].Name()
	case *types.Interface:
		if t.Empty() {
			return "any"
		}
	}
	return types.TypeString(types.Unalias(t), (*types.Package).Name)
}

// signature reaches the parameters' types only if users write the function. They
// can't make a value of a hidden type, such as server.New's parameter.
func (l *apiList) signature(s *types.Signature, usersWriteIt bool) string {
	list := func(tuple *types.Tuple, held bool) (texts []string) {
		for v := range tuple.Variables() {
			texts = append(texts, l.format(v.Type(), held))
		}
		return texts
	}
	params := list(s.Params(), usersWriteIt)
	if s.Variadic() {
		params[len(params)-1] = "..." + strings.TrimPrefix(params[len(params)-1], "[]")
	}
	return fmt.Sprintf("func%s(%s) (%s)", l.typeParams(s.TypeParams()), strings.Join(params, ", "), strings.Join(list(s.Results(), true), ", "))
}

func (l *apiList) typeParams(params *types.TypeParamList) string {
	var constraints []string
	for param := range params.TypeParams() {
		constraints = append(constraints, l.format(param.Constraint(), true))
	}
	return bracketed(constraints)
}

func bracketed(items []string) string {
	if len(items) == 0 {
		return ""
	}
	return "[" + strings.Join(items, ", ") + "]"
}
