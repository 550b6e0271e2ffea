package gotemplate

import (
	"errors"
	"reflect"
	"strings"
	"text/template/parse"

	"github.com/catena/catena/internal/gotype"
	"github.com/catena/catena/prompt/internal/variable"
)

var (
	errNoDot       = errors.New(`the template was called without a value: pass one, as in {{template "name" .}}`)
	errNotFunction = errors.New("it has arguments, but is not a function or a method")
)

// checkPipeline type-checks pipe against dot, binds the variables in pipe.Decl and returns pipe's result type.
func (c *checker) checkPipeline(pipe *parse.PipeNode, dot staticType) staticType {
	valueType := c.checkCommands(pipe, dot)
	for _, v := range pipe.Decl {
		c.bindVariable(v, valueType, pipe.IsAssign)
	}
	return valueType
}

func (c *checker) checkCommands(pipe *parse.PipeNode, dot staticType) staticType {
	var pipedArgTypes []staticType
	for _, cmd := range pipe.Cmds {
		var argTypes []staticType
		for i := 1; i < len(cmd.Args); i++ {
			argTypes = append(argTypes, c.checkExpression(&cmd.Args[i], dot, nil))
		}
		argTypes = append(argTypes, pipedArgTypes...)
		valueType := c.checkExpression(&cmd.Args[0], dot, argTypes)
		valueType.isConstant = false
		pipedArgTypes = []staticType{valueType}

		if c.config.Funcs["printf"] == nil && len(cmd.Args) > 1 {
			name, isFunc := cmd.Args[0].(*parse.IdentifierNode)
			if format, ok := cmd.Args[1].(*parse.StringNode); ok && isFunc && name.Ident == "printf" {
				c.recordError(name, checkFormat(format.Text, len(argTypes)-1))
			}
		}
	}
	return pipedArgTypes[0]
}

// checkExpression returns the type of *node, given dot and the call's argTypes, and may rewrite *node.
func (c *checker) checkExpression(node *parse.Node, dot staticType, argTypes []staticType) staticType {
	var valueType staticType
	switch n := (*node).(type) {
	case *parse.IdentifierNode:
		resultType, err := c.checkFunctionCall(n.Ident, argTypes)
		c.recordError(n, err)
		return resultType
	case *parse.FieldNode:
		return c.checkSelectors(node, dot, n.Ident, argTypes)
	case *parse.ChainNode:
		return c.checkSelectors(node, c.checkExpression(&n.Node, dot, nil), n.Field, argTypes)
	case *parse.VariableNode:
		if valueType = c.lookupVariable(n.Ident[0]).staticType; len(n.Ident) > 1 {
			return c.checkSelectors(node, valueType, n.Ident[1:], argTypes)
		}
	case *parse.PipeNode:
		valueType = c.checkPipeline(n, dot)
	case *parse.DotNode:
		valueType = dot
	case *parse.StringNode:
		valueType = staticType{typ: stringType, isConstant: true}
	case *parse.BoolNode:
		valueType = staticType{typ: boolType, isConstant: true}
	case *parse.NumberNode:
		valueType = staticType{typ: inferNumberType(n), isConstant: true}
	}
	if len(argTypes) > 0 {
		return c.recordError(*node, errNotFunction)
	}
	return valueType
}

// inferNumberType returns the type that text/template assigns to the constant n.
func inferNumberType(n *parse.NumberNode) reflect.Type {
	text := strings.ToLower(n.Text)
	switch {
	case n.IsComplex:
		return reflect.TypeFor[complex128]()
	case text[0] == '\'', strings.HasPrefix(text, "0x") && !strings.Contains(text, "p"), !strings.ContainsAny(text, ".ep"):
		return intType
	}
	return reflect.TypeFor[float64]()
}

// checkSelectors resolves the selectors in names on valueType, and passes argTypes to the last
// selector. If names[0] is a partial, *node is replaced by a call that returns the partial's value.
func (c *checker) checkSelectors(node *parse.Node, valueType staticType, names []string, argTypes []staticType) staticType {
	n := *node
	if valueType.isInput {
		if p := c.config.ResolvePartial(names[0]); p != nil {
			funcName := partialPrefix + names[0]
			c.program.partials[funcName], valueType = p, staticType{typ: p.Type}
			var call parse.Node = parse.NewIdentifier(funcName).SetPos(parse.Pos(getStartOffset(n)))
			if names = names[1:]; len(names) > 0 {
				call = &parse.ChainNode{NodeType: parse.NodeChain, Pos: call.Position(), Node: call, Field: names}
			} else if len(argTypes) > 0 {
				return c.recordError(n, errNotFunction)
			}
			*node = call
		}
	}
	for i, name := range names {
		var callArgTypes []staticType
		if i == len(names)-1 {
			callArgTypes = argTypes
		}
		var err error
		if valueType, err = resolveMember(valueType.typ, name, callArgTypes); err != nil {
			return c.recordError(n, err)
		}
	}
	return valueType
}

// resolveMember returns the type of t's field or map key name, or the result type of t's method name for argTypes.
func resolveMember(t reflect.Type, name string, argTypes []staticType) (staticType, error) {
	if t == nil {
		return staticType{}, nil
	}
	if t = variable.Deref(t); t == reflect.TypeFor[noArgument]() {
		return staticType{}, errNoDot
	}
	if t.Kind() == reflect.Interface {
		return staticType{}, nil
	}
	if method := reflect.Zero(reflect.PointerTo(t)).MethodByName(name); method.IsValid() {
		return checkCall(method.Type(), argTypes)
	}

	var resultType reflect.Type
	var names []string
	switch {
	case t.Kind() == reflect.Struct:
		if f, ok := t.FieldByName(name); ok && f.IsExported() {
			resultType = f.Type
			break
		}
		for _, f := range gotype.ListExportedFields(t) {
			names = append(names, f.Name)
		}
	case t.Kind() == reflect.Map && stringType.AssignableTo(t.Key()):
		resultType = t.Elem()
	}
	if resultType == nil {
		for m := range reflect.PointerTo(t).Methods() {
			names = append(names, m.Name)
		}
		return staticType{}, variable.NewFieldError(t, name, names)
	}
	if len(argTypes) > 0 {
		return staticType{}, errNotFunction
	}
	return newStaticType(resultType), nil
}
