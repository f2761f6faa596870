package expr

import (
	"slices"

	"cel.dev/cel-go/common/ast"
)

// Uses reports whether the expression reads a variable of its scope.
func (e *Expression) Uses(name string) bool {
	identifiers := ast.MatchDescendants(ast.NavigateAST(e.checked), ast.KindMatcher(ast.IdentKind))
	return slices.ContainsFunc(identifiers, func(id ast.NavigableExpr) bool {
		return id.AsIdent() == "."+name || id.AsIdent() == name && !isLocal(id)
	})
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
