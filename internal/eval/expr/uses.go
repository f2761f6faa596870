package expr

import (
	"slices"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
)

// Uses reports whether the expression reads a variable of its scope.
func (e *Expression) Uses(name string) bool {
	identifiers := ast.MatchDescendants(ast.NavigateAST(e.checked), ast.KindMatcher(ast.IdentKind))
	return slices.ContainsFunc(identifiers, func(id ast.NavigableExpr) bool {
		return id.AsIdent() == "."+name || id.AsIdent() == name && !isLocal(id)
	})
}

// Vars returns the vars that the expression reads by name, and never asks the presence of.
func (e *Expression) Vars() []string {
	var read, tested []string
	for _, id := range ast.MatchDescendants(ast.NavigateAST(e.checked), ast.KindMatcher(ast.IdentKind)) {
		parent, ok := id.Parent()
		if !ok || id.AsIdent() != "vars" || isLocal(id) {
			continue
		}
		switch call := parent.AsCall(); {
		case parent.Kind() == ast.SelectKind && parent.AsSelect().IsTestOnly():
			tested = append(tested, parent.AsSelect().FieldName())
		case parent.Kind() == ast.SelectKind:
			read = append(read, parent.AsSelect().FieldName())
		case call.FunctionName() == operators.In:
			tested = append(tested, literal(call.Args()[0]))
		case call.FunctionName() == operators.Index:
			read = append(read, literal(call.Args()[1]))
		}
	}
	slices.Sort(read)
	return slices.DeleteFunc(slices.Compact(read), func(name string) bool { return name == "" || slices.Contains(tested, name) })
}

// literal is empty unless e is a text in quotes.
func literal(e ast.Expr) string {
	text, _ := e.AsLiteral().(types.String)
	return string(text)
}

// isLocal reports whether a macro such as exists or cel.bind declares an identifier.
func isLocal(id ast.NavigableExpr) bool {
	for child := id; ; {
		parent, ok := child.Parent()
		if !ok {
			return false
		}
		if parent.Kind() == ast.ComprehensionKind {
			loop := parent.AsComprehension()
			inside := child.ID() != loop.IterRange().ID() && child.ID() != loop.AccuInit().ID()
			if inside && slices.Contains([]string{loop.IterVar(), loop.IterVar2(), loop.AccuVar()}, id.AsIdent()) {
				return true
			}
		}
		child = parent
	}
}
