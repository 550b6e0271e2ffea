package doctest

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/scanner"
	"go/token"
	"slices"
	"strings"
)

// wrapperFuncName names the function that holds a page's statements.
const wrapperFuncName = "_statements"

// A source is a Go file generated from a page. Line directives map its positions to the page.
type source struct {
	text      string
	isProgram bool // checked verbatim, with no implicit imports or ignored errors
}

// buildSources returns one file for each section of p between resets, and one file
// for each complete program.
func buildSources(p page) (files []source) {
	var section []block
	flushSection := func() {
		if len(section) > 0 {
			files = append(files, source{text: assembleSource(p.name, section)})
		}
		section = nil
	}
	for _, b := range p.blocks {
		if strings.TrimSpace(b.code) == "reset" {
			flushSection()
			continue
		}
		if _, err := parser.ParseFile(token.NewFileSet(), "", b.code, parser.PackageClauseOnly); err == nil {
			flushSection()
			files = append(files, source{text: b.formatWithLineDirective(p.name), isProgram: true})
		}
		section = append(section, b)
	}
	flushSection()
	return files
}

// assembleSource returns a Go file for blocks, with line directives that refer to pageName. Declarations move
// to package level, and the statements of each block are nested in the scope of the previous block.
func assembleSource(pageName string, blocks []block) string {
	var imports, decls, body strings.Builder
	for _, b := range blocks {
		fragments := b.splitFragments()
		hasStatements := slices.ContainsFunc(fragments, func(p fragment) bool { return p.kind == statement })
		body.WriteString("{\n")
		for _, p := range fragments {
			switch {
			case p.kind == token.PACKAGE:
			case p.kind == token.IMPORT:
				imports.WriteString(p.formatWithLineDirective(pageName))
			case p.kind == statement, p.kind == token.VAR && hasStatements:
				body.WriteString(p.formatWithLineDirective(pageName))
			default:
				decls.WriteString(p.formatWithLineDirective(pageName))
			}
		}
	}
	return fmt.Sprintf("package page\n%s%sfunc %s() {\n%s%s}", &imports, &decls, wrapperFuncName, &body, strings.Repeat("}", len(blocks)))
}

func (b block) formatWithLineDirective(pageName string) string {
	return fmt.Sprintf("//line %s:%d\n%s\n", pageName, b.startLine, b.code)
}

// A fragment is one declaration or statement of a block.
type fragment struct {
	block
	kind token.Token // the keyword of a declaration, or statement
}

const statement = token.ILLEGAL

// splitFragments splits b at each newline that ends a top-level statement. Syntax
// errors remain in the fragments, for the parser to report.
func (b block) splitFragments() (fragments []fragment) {
	file := token.NewFileSet().AddFile("", -1, len(b.code))
	var s scanner.Scanner
	s.Init(file, []byte(b.code), nil, 0)
	for depth, start := 0, token.NoPos; ; {
		pos, tok, lit := s.Scan()
		if tok == token.EOF && !start.IsValid() {
			return fragments
		}
		if !start.IsValid() {
			start = pos
		}
		switch {
		case tok == token.LPAREN, tok == token.LBRACE, tok == token.LBRACK:
			depth++
		case tok == token.RPAREN, tok == token.RBRACE, tok == token.RBRACK:
			depth--
		case tok == token.EOF, tok == token.SEMICOLON && lit == "\n" && depth == 0:
			code := b.code[file.Offset(start):file.Offset(pos)]
			fragments = append(fragments, fragment{block{b.startLine + file.Line(start) - 1, code}, classifyFragment(code)})
			start = token.NoPos
		}
	}
}

func classifyFragment(code string) token.Token {
	if strings.HasPrefix(code, "package ") {
		return token.PACKAGE
	}
	file, err := parser.ParseFile(token.NewFileSet(), "", "package p;"+code, 0)
	if err != nil || len(file.Decls) == 0 {
		return statement
	}
	if decl, ok := file.Decls[0].(*ast.GenDecl); ok {
		return decl.Tok
	}
	return token.FUNC
}
