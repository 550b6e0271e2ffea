// Package gotemplate type-checks and executes prompts in text/template syntax.
//
// [Compile] rewrites every action that prints a value to call [Output.Insert]. Files and
// the instructions placeholder are therefore added to the message as parts, never as
// marker text that an input value could also contain.
package gotemplate

import (
	"fmt"
	"io"
	"maps"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"text/template"
)

// Config holds the input type, functions and callbacks for [Compile]. Only Funcs is optional.
type Config struct {
	InputType reflect.Type
	Funcs     template.FuncMap // custom functions, which override built-in functions of the same name

	// NewError wraps err with the position of fragment, the template text at the byte offset.
	NewError func(offset int, fragment string, err error) error

	// ResolvePartial marks the partial name as used and returns it, or nil if name is not a partial.
	ResolvePartial func(name string) *Partial

	// CheckInsertable returns an error if [Output.Insert] rejects values of type t.
	CheckInsertable func(t reflect.Type) error

	// CompileInstructions returns the renderer for {{format_instructions}}.
	CompileInstructions func() (Renderer, error)
}

// A Partial is a variable with a default value, which a template reads as a field of the input.
type Partial struct {
	Name string
	Type reflect.Type // nil if the type is known only at execution time
	Get  func(in reflect.Value) any
}

// An Output receives literal text through Write and printed values through Insert.
type Output interface {
	io.Writer
	Insert(v reflect.Value) error
}

// A Renderer writes the content rendered from the input in to out.
type Renderer func(out Output, in reflect.Value) error

// The template and function names that the checker uses in the rewritten template.
const (
	mainTemplate     = "prompt"
	insertFunc       = "_insert"
	instructionsFunc = "_instructions"
	indexFunc        = "_index"
	partialPrefix    = "_prefilled_"
)

// A Program is a compiled template. It is safe for concurrent use.
type Program struct {
	tmpl               *template.Template
	errorWrappers      []func(error) error // indexed by the actionIndex argument of insertFunc and instructionsFunc
	partials           map[string]*Partial // keyed by the name of the generated template function
	renderInstructions Renderer
	executors          sync.Pool
}

// An executor is a clone of a program's template whose functions are bound to one
// execution at a time, because text/template has no per-execution state.
type executor struct {
	tmpl *template.Template
	out  Output
	in   reflect.Value
}

// Compile parses text and type-checks every branch of it against config.
func Compile(text string, config Config) (*Program, error) {
	funcs := newBuiltinFuncs()
	maps.Copy(funcs, config.Funcs)
	parsedTemplate, err := newTemplate(funcs)
	if err != nil {
		return nil, err
	}
	p := &Program{tmpl: template.Must(parsedTemplate.Clone()), partials: map[string]*Partial{}}
	if _, err := parsedTemplate.Parse(text); err != nil {
		return nil, err
	}
	c := &checker{config: config, program: p, parsedTemplate: parsedTemplate, funcs: funcs, instances: map[templateInstance]string{}}
	if err := c.checkTemplates(); err != nil {
		return nil, err
	}
	p.executors.New = func() any { return p.newExecutor() }
	return p, nil
}

// newTemplate returns an empty template with funcs, or an error if [template.Template.Funcs] panics on funcs.
func newTemplate(funcs template.FuncMap) (t *template.Template, err error) {
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("in Funcs: %v", r)
		}
	}()
	return template.New(mainTemplate).Option("missingkey=error").Funcs(funcs), nil
}

func (p *Program) newExecutor() *executor {
	e := &executor{}
	funcs := template.FuncMap{
		indexFunc: indexStrictly,
		insertFunc: func(actionIndex int, v reflect.Value) (string, error) {
			return "", p.errorWrappers[actionIndex](e.out.Insert(v))
		},
		instructionsFunc: func(actionIndex int) (string, error) {
			return "", p.errorWrappers[actionIndex](p.renderInstructions(e.out, e.in))
		},
	}
	for name, partial := range p.partials {
		funcs[name] = func() any { return partial.Get(e.in) }
	}
	e.tmpl = template.Must(p.tmpl.Clone()).Funcs(funcs)
	return e
}

// Execute renders the template for the input in to out.
func (p *Program) Execute(out Output, in reflect.Value) error {
	e := p.executors.Get().(*executor)
	e.out, e.in = out, in
	err := e.tmpl.Execute(out, in)
	e.out, e.in = nil, reflect.Value{}
	p.executors.Put(e)
	return err
}

// errorPattern matches text/template's errors, which report their position only in the message text.
var errorPattern = regexp.MustCompile(`(?s)^template: ` + mainTemplate + `:(\d+)(?::\d+)?: (?:executing ".*?" at <(.*?)>: )?(.*)`)

// SplitError splits err, an error from text/template, into its 1-based line number and a cause without the position.
// SplitError returns 0 and err if err has no position.
func SplitError(err error) (line int, cause error) {
	match := errorPattern.FindStringSubmatch(err.Error())
	if match == nil {
		return 0, err
	}
	line, _ = strconv.Atoi(match[1])
	message := strings.TrimPrefix(match[2]+": "+match[3], ": ")
	if strings.HasPrefix(message, indexFunc) {
		message = strings.Replace(message[1:], "error calling "+indexFunc+": ", "", 1)
	}
	return line, fmt.Errorf("%s%.0w", message, err) // %.0w wraps err without printing it
}
