package gotemplate

import (
	"fmt"
	"reflect"
	"regexp"
	"strings"
	"text/template"

	"github.com/catena/catena/prompt/internal/variable"
)

// newBuiltinFuncs returns the functions that this package adds to text/template, and
// replacements for the built-in functions that format a value with %v.
func newBuiltinFuncs() template.FuncMap {
	return template.FuncMap{
		variable.InstructionsName: func() string { return "" }, // a stub for the parser; checkAction replaces the call
		"join":                    joinList,
		"json":                    variable.FormatJSON,
		"printf":                  formatStrictly,
		"print":                   wrapWithTextOperands(fmt.Sprint),
		"println":                 wrapWithTextOperands(fmt.Sprintln),
		"html":                    wrapWithTextOperands(template.HTMLEscaper),
		"js":                      wrapWithTextOperands(template.JSEscaper),
		"urlquery":                wrapWithTextOperands(template.URLQueryEscaper),
	}
}

func joinList(list any, separator string) (string, error) {
	v := variable.Indirect(reflect.ValueOf(list))
	if v.Kind() != reflect.Slice && v.Kind() != reflect.Array {
		return "", fmt.Errorf("the argument has type %T, expected a list", list)
	}
	var text []byte
	for i := range v.Len() {
		if i > 0 {
			text = append(text, separator...)
		}
		var err error
		if text, err = variable.AppendText(text, v.Index(i)); err != nil {
			return "", err
		}
	}
	return string(text), nil
}

// indexStrictly indexes v by each of keys, like the built-in index, but returns an error for a missing map key.
func indexStrictly(v reflect.Value, keys ...any) (reflect.Value, error) {
	for _, rawKey := range keys {
		key := reflect.ValueOf(rawKey)
		if v = variable.Indirect(v); !v.IsValid() || !key.IsValid() {
			return v, variable.ErrNil
		}
		keyType, err := resolveKeyType(v.Type(), key.Type())
		if err != nil {
			return v, err
		}
		if key = key.Convert(keyType); v.Kind() == reflect.Map {
			if v = v.MapIndex(key); !v.IsValid() {
				return v, fmt.Errorf("the map has no key %q", variable.Truncate(fmt.Sprint(rawKey)))
			}
		} else if i := int(key.Int()); i >= 0 && i < v.Len() {
			v = v.Index(i)
		} else {
			return v, fmt.Errorf("index out of range: %d", i)
		}
	}
	return v, nil
}

// A textOperand wraps a formatted value in a non-string type, so that fmt.Sprint adds
// the same spaces between operands as for the original value.
type textOperand struct{ text string }

func (o textOperand) String() string { return o.text }

func wrapWithTextOperands(f func(...any) string) func(...any) (string, error) {
	return func(args ...any) (string, error) {
		for i, arg := range args {
			if _, ok := arg.(string); ok {
				continue
			}
			text, err := variable.FormatText(arg)
			if err != nil {
				return "", err
			}
			args[i] = textOperand{text}
		}
		return f(args...), nil
	}
}

// A formatterFunc adapts a function to [fmt.Formatter].
type formatterFunc func(fmt.State, rune)

func (f formatterFunc) Format(s fmt.State, verb rune) { f(s, verb) }

// formatStrictly is like fmt.Sprintf, but returns an error instead of "%!" text if format does not match args.
func formatStrictly(format string, args ...any) (string, error) {
	err := checkFormat(format, len(args))
	for i, arg := range args {
		args[i] = formatterFunc(func(s fmt.State, verb rune) {
			if err == nil {
				err = formatValue(s, verb, arg)
			}
		})
	}
	text := fmt.Sprintf(format, args...)
	return text, err
}

// unsupportedVerbPattern matches %T and %p, which fmt formats without calling the Format method.
var unsupportedVerbPattern = regexp.MustCompile(`%[^a-zA-Z]*[Tp]`)

func checkFormat(format string, argCount int) error {
	verbs := strings.ReplaceAll(format, "%%", "")
	if verb := unsupportedVerbPattern.FindString(verbs); verb != "" {
		return fmt.Errorf("%s cannot print a value", verb)
	}
	placeholders := make([]any, argCount)
	for i := range placeholders {
		placeholders[i] = formatterFunc(func(fmt.State, rune) {})
	}
	if strings.Contains(fmt.Sprintf(verbs, placeholders...), "%!") {
		return fmt.Errorf("the format %q does not match the number of arguments, %d", variable.Truncate(format), argCount)
	}
	return nil
}

func formatValue(s fmt.State, verb rune, arg any) error {
	if strings.ContainsRune("vsq", verb) {
		text, err := variable.FormatText(arg)
		if verb == 'v' {
			verb = 's'
		}
		fmt.Fprintf(s, fmt.FormatString(s, verb), text)
		return err
	}
	v := variable.Indirect(reflect.ValueOf(arg))
	if !v.IsValid() {
		return variable.ErrNil
	}
	verbs := map[kindClass]string{boolClass: "t", intClass: "bcdoOxXU", floatClass: "beEfFgGxX", stringClass: "xX"}
	if !strings.ContainsRune(verbs[classifyKind(v.Type())], verb) {
		return fmt.Errorf("%%%c cannot print %v", verb, v.Type())
	}
	fmt.Fprintf(s, fmt.FormatString(s, verb), v.Interface())
	return nil
}
