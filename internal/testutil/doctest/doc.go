// Package doctest checks README.md and docs/*.md: every go block is type-checked
// against the real API, and every relative link must resolve to a file, and to a
// heading if the link has a fragment. The package contains only tests:
//
//	go test ./internal/testutil/doctest
//
// # Writing a block
//
// A block holds statements, declarations or both. A block needs no imports for the
// standard library or this module. Any other package needs an import, which applies
// to the entire page and shadows a package of the same name.
//
// A block's scope has the types and functions of its page, and the variables of
// earlier blocks, which the block may redeclare with :=. The variables of a block
// that has only declarations are at package level, so functions can use those variables.
// These variables are predeclared, unless the page redeclares them:
//
//	ctx   context.Context
//	model *llms.Model
//	err   error
//	t     *testing.T
//
// Unused variables and imports are allowed, and a statement outside a function
// may return any values.
//
// # Hidden setup
//
// Code that a page needs but does not display goes in a comment that starts with "go",
// on one line or several. The comment is checked like a fenced block:
//
//	<!-- go var photo []byte -->
//
//	<!-- go
//	import "github.com/tmc/langchaingo/textsplitter"
//	type Order struct{ Dish string }
//	-->
//
// To redeclare a type, or reuse a package name for another import, first reset the
// page's scope:
//
//	<!-- go reset -->
//
// # Complete programs
//
// A block with a package clause must compile unmodified. Such a block also resets
// the page's scope, and its declarations are visible to later blocks.
package doctest
