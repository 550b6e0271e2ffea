package gotemplate

import (
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"text/template"
	"text/template/parse"

	"github.com/catena/catena/prompt/internal/variable"
)

// A checker infers the types in every branch of a parsed template, and rewrites the
// template into a [Program].
type checker struct {
	config         Config
	program        *Program
	parsedTemplate *template.Template
	funcs          template.FuncMap

	instances map[templateInstance]string // each instance's template name in program.tmpl
	vars      []scopedVariable            // the variables in scope, innermost last
	err       error                       // the first error passed to recordError
}

// A staticType is the compile-time information about a value. The zero value means unknown.
type staticType struct {
	typ        reflect.Type // nil if the type is known only at execution time
	isInput    bool
	isConstant bool // true for an untyped constant, which converts to the parameter's type
}

// noArgument is the type of dot in a template that is called without an argument.
type noArgument struct{}

func newStaticType(t reflect.Type) staticType {
	if t.Kind() == reflect.Interface || t == reflect.TypeFor[reflect.Value]() {
		return staticType{}
	}
	return staticType{typ: t}
}

// A templateInstance is a defined template with one static type of dot. Each instance is
// checked and rewritten separately.
type templateInstance struct {
	name string
	dot  staticType
}

type scopedVariable struct {
	name string
	staticType
}

func (c *checker) checkTemplates() error {
	inputType := newStaticType(c.config.InputType)
	inputType.isInput = true
	if main := c.parsedTemplate.Lookup(mainTemplate); main == nil || parse.IsEmptyTree(main.Root) {
		return c.config.NewError(0, "", errors.New("the message has only definitions and comments"))
	}
	c.instantiateTemplate(mainTemplate, inputType)

	isCalled := map[string]bool{}
	for calledInstance := range c.instances {
		isCalled[calledInstance.name] = true
	}
	for _, name := range c.listDefinitions() {
		if !isCalled[name] {
			c.instantiateTemplate(name, staticType{})
		}
	}
	return c.err
}

// listDefinitions returns the sorted names of the templates that the message defines.
func (c *checker) listDefinitions() (names []string) {
	for _, t := range c.parsedTemplate.Templates() {
		if t.Name() != mainTemplate {
			names = append(names, t.Name())
		}
	}
	slices.Sort(names)
	return names
}

func (c *checker) instantiateTemplate(name string, dot staticType) string {
	key := templateInstance{name, dot}
	if instanceName, ok := c.instances[key]; ok {
		return instanceName
	}
	instanceName := mainTemplate
	if n := len(c.instances); n > 0 {
		instanceName = fmt.Sprint(name, "#", n)
	}
	c.instances[key] = instanceName

	tree := c.parsedTemplate.Lookup(name).Copy()
	outerVars := c.vars
	c.vars = []scopedVariable{{"$", dot}}
	c.checkList(tree.Root, dot)
	c.vars = outerVars
	template.Must(c.program.tmpl.AddParseTree(instanceName, tree))
	return instanceName
}

// recordError sets c.err to err, with the position of n, if c.err is nil and err is not nil. recordError returns the
// zero (unknown) staticType, so that type checking can continue.
func (c *checker) recordError(n parse.Node, err error) staticType {
	if c.err == nil && err != nil {
		c.err = c.config.NewError(getStartOffset(n), n.String(), err)
	}
	return staticType{}
}

// getStartOffset returns the byte offset of the start of n. For a.b, n.Position is the offset of .b.
func getStartOffset(n parse.Node) int {
	offset := int(n.Position())
	switch n := n.(type) {
	case *parse.FieldNode:
		if len(n.Ident) > 1 {
			offset -= len(".") + len(n.Ident[0])
		}
	case *parse.VariableNode:
		if len(n.Ident) > 1 {
			offset -= len(n.Ident[0])
		}
	}
	return offset
}

func (c *checker) checkList(list *parse.ListNode, dot staticType) {
	if list == nil {
		return
	}
	defer c.endScope(len(c.vars))
	for _, n := range list.Nodes {
		switch n := n.(type) {
		case *parse.TextNode:
			c.checkText(n, dot)
		case *parse.ActionNode:
			c.checkAction(n, dot)
		case *parse.IfNode:
			c.checkBranch(&n.BranchNode, dot)
		case *parse.WithNode:
			c.checkBranch(&n.BranchNode, dot)
		case *parse.RangeNode:
			c.checkRange(n, dot)
		case *parse.TemplateNode:
			c.checkTemplateCall(n, dot)
		}
	}
}

var singleBracePattern = regexp.MustCompile(`\{\.?([\pL\pN_]+)[\pL\pN_.]*\}`)

// checkText records an error if n.Text contains {name} and name is a field of dot or of the input, a partial, or
// format_instructions, because text/template would print {name} literally.
func (c *checker) checkText(n *parse.TextNode, dot staticType) {
	for _, m := range singleBracePattern.FindAllSubmatchIndex(n.Text, -1) {
		matchText, name := string(n.Text[m[0]:m[1]]), string(n.Text[m[2]:m[3]])
		if pipeline := c.suggestPipeline(name, dot); pipeline != "" {
			c.recordError(parse.NewIdentifier(matchText).SetPos(n.Pos+parse.Pos(m[0])),
				fmt.Errorf("this is literal text in text/template syntax: write {{%s}} for the value, or {{%q}} for the text", pipeline, matchText))
			return
		}
	}
}

// suggestPipeline returns the pipeline that prints name in the scope of dot, or "" if name is undefined.
func (c *checker) suggestPipeline(name string, dot staticType) string {
	if variable.IsInstructions(name) {
		return variable.InstructionsName
	}
	if p := c.config.ResolvePartial(name); p != nil {
		return "$." + p.Name
	}
	for i, t := range []reflect.Type{dot.typ, c.config.InputType} {
		if t == nil {
			continue
		}
		if p, err := variable.NewPath(t, []string{name}); err == nil && p.IsStatic {
			return [...]string{".", "$."}[i] + p.CanonicalNames[0]
		}
	}
	return ""
}

func (c *checker) endScope(varCount int) { c.vars = c.vars[:varCount] }

// checkAction type-checks n against dot and, if n prints a value, rewrites n to call insertFunc or instructionsFunc.
func (c *checker) checkAction(n *parse.ActionNode, dot staticType) {
	if len(n.Pipe.Decl) > 0 {
		c.checkPipeline(n.Pipe, dot)
		return
	}
	p := c.program
	newCallNode := func(name string) *parse.CommandNode {
		actionIndexNode := &parse.NumberNode{NodeType: parse.NodeNumber, Pos: n.Pos, IsInt: true, Int64: int64(len(p.errorWrappers) - 1)}
		return &parse.CommandNode{NodeType: parse.NodeCommand, Pos: n.Pos, Args: []parse.Node{parse.NewIdentifier(name).SetPos(n.Pos), actionIndexNode}}
	}
	newError, fragment := c.config.NewError, n.Pipe.String() // fragment must be read before n.Pipe is rewritten
	p.errorWrappers = append(p.errorWrappers, func(err error) error {
		if err == nil {
			return nil
		}
		return newError(int(n.Pos), fragment, err)
	})
	if c.isInstructionsAction(n.Pipe, dot) {
		var err error
		p.renderInstructions, err = c.config.CompileInstructions()
		c.recordError(n.Pipe, err)
		n.Pipe.Cmds = []*parse.CommandNode{newCallNode(instructionsFunc)}
		return
	}
	if v := c.checkPipeline(n.Pipe, dot); v.typ == reflect.TypeFor[noArgument]() {
		c.recordError(n.Pipe, errNoDot)
	} else if v.typ != nil {
		c.recordError(n.Pipe, c.config.CheckInsertable(v.typ))
	}
	c.requireMapKeys(n.Pipe)
	n.Pipe.Cmds = append(n.Pipe.Cmds, newCallNode(insertFunc))
}

// requireMapKeys replaces index with indexFunc if the printed value of n is the result of an index call, so that a
// missing key is an error. In a condition or an argument, index still returns the zero value.
func (c *checker) requireMapKeys(n parse.Node) {
	switch n := n.(type) {
	case *parse.PipeNode:
		c.requireMapKeys(n.Cmds[len(n.Cmds)-1].Args[0])
	case *parse.ChainNode:
		c.requireMapKeys(n.Node)
	case *parse.IdentifierNode:
		if n.Ident == "index" && c.config.Funcs[n.Ident] == nil {
			n.Ident = indexFunc
		}
	}
}

// isInstructionsAction reports whether pipe consists only of format_instructions, as a function or as a field of the
// input. The form .format_instructions matches only if dot.isInput is true.
func (c *checker) isInstructionsAction(pipe *parse.PipeNode, dot staticType) bool {
	if len(pipe.Cmds) != 1 || len(pipe.Cmds[0].Args) != 1 {
		return false
	}
	switch n := pipe.Cmds[0].Args[0].(type) {
	case *parse.IdentifierNode:
		return n.Ident == variable.InstructionsName
	case *parse.FieldNode:
		return dot.isInput && len(n.Ident) == 1 && variable.IsInstructions(n.Ident[0])
	case *parse.VariableNode:
		return c.lookupVariable(n.Ident[0]).isInput && len(n.Ident) == 2 && variable.IsInstructions(n.Ident[1])
	}
	return false
}

func (c *checker) checkBranch(n *parse.BranchNode, dot staticType) {
	defer c.endScope(len(c.vars))
	bodyDot := c.checkPipeline(n.Pipe, dot)
	if n.NodeType == parse.NodeIf {
		bodyDot = dot
	}
	c.checkList(n.List, bodyDot)
	c.checkList(n.ElseList, dot)
}

func (c *checker) checkRange(n *parse.RangeNode, dot staticType) {
	operandType := c.checkCommands(n.Pipe, dot)
	varTypes, err := inferRangeTypes(operandType.typ, len(n.Pipe.Decl))
	c.recordError(n.Pipe, err)

	outerVarCount := len(c.vars)
	for i, v := range n.Pipe.Decl {
		c.bindVariable(v, varTypes[i], n.Pipe.IsAssign)
	}
	c.checkList(n.List, varTypes[len(varTypes)-1])
	c.endScope(outerVarCount)

	for _, v := range n.Pipe.Decl {
		c.bindVariable(v, operandType, n.Pipe.IsAssign)
	}
	c.checkList(n.ElseList, dot)
	c.endScope(outerVarCount)
}

// inferRangeTypes returns the types of the varCount variables of a range over t. The
// last element of the result is also the type of dot.
func inferRangeTypes(t reflect.Type, varCount int) ([]staticType, error) {
	unknownTypes := make([]staticType, max(1, varCount))
	if t == nil {
		return unknownTypes, nil
	}
	var keyType, elemType reflect.Type
	switch t = variable.Deref(t); {
	case t.Kind() == reflect.Slice, t.Kind() == reflect.Array, t.Kind() == reflect.Chan:
		keyType, elemType = reflect.TypeFor[int](), t.Elem()
	case t.Kind() == reflect.Map:
		keyType, elemType = t.Key(), t.Elem()
	case classifyKind(t) == intClass:
		elemType = t
	case t.Kind() == reflect.Func && t.CanSeq2() && varCount == 2:
		keyType, elemType = t.In(0).In(0), t.In(0).In(1)
	case t.Kind() == reflect.Func && (t.CanSeq() || t.CanSeq2()):
		elemType = t.In(0).In(0)
	default:
		return unknownTypes, fmt.Errorf("cannot range over %v", t)
	}
	if varCount < 2 {
		return []staticType{newStaticType(elemType)}, nil
	}
	if keyType == nil {
		return unknownTypes, fmt.Errorf("a range over %v has one variable", t)
	}
	return []staticType{newStaticType(keyType), newStaticType(elemType)}, nil
}

func (c *checker) checkTemplateCall(n *parse.TemplateNode, dot staticType) {
	argType := staticType{typ: reflect.TypeFor[noArgument]()}
	if n.Pipe != nil {
		argType = c.checkPipeline(n.Pipe, dot)
	}
	if t := c.parsedTemplate.Lookup(n.Name); t == nil || t.Tree == nil {
		c.recordError(n, fmt.Errorf("this message defines no template %q%s", variable.Truncate(n.Name), variable.Suggest(n.Name, c.listDefinitions())))
		return
	}
	n.Name = c.instantiateTemplate(n.Name, argType)
}

func (c *checker) bindVariable(v *parse.VariableNode, valueType staticType, isAssign bool) {
	if !isAssign {
		c.vars = append(c.vars, scopedVariable{v.Ident[0], valueType})
	} else if existingVar := c.lookupVariable(v.Ident[0]); existingVar.staticType != valueType {
		existingVar.staticType = staticType{} // the variable's type depends on which branch executes
	}
}

// lookupVariable returns the innermost variable with the given name, or a variable of unknown
// type if name is out of scope. The parser can accept such a name; execution reports the error.
func (c *checker) lookupVariable(name string) *scopedVariable {
	for i, v := range slices.Backward(c.vars) {
		if v.name == name {
			return &c.vars[i]
		}
	}
	return &scopedVariable{}
}
