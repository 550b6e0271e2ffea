// Package prompt converts a typed input to a request for a model.
//
//	type Order struct{ Dish string }
//
//	recipe := prompt.Must[Order]("What is the recipe for {dish}?")
//
// A template is checked against its input type at construction, so a misspelled variable
// fails at startup, with its position and the field name with the smallest edit distance.
// [New] builds one message and [NewChat] a conversation; [NewGo] accepts text/template
// syntax, for loops and conditions; [Load] and [LoadGo] read a template from a file.
//
// # Variables
//
// {due_date} selects the struct field whose json tag, or else whose name, is due_date,
// ignoring case and underscores; in a map, the key must match exactly. {a.b} selects the
// field or key b of a. {{ and }} are escapes for one brace each, as in LangChain, and
// raw JSON needs no escaping.
//
// {format_instructions} is the placeholder for a parser's instructions. A value for this
// variable in the input or a [Partial] replaces the parser's instructions.
//
// # Values
//
// A value is inserted as text, is never parsed as a template, and cannot start another
// message. Structs, maps, slices and a json.RawMessage are formatted as compact JSON, a
// time.Time in RFC 3339, an error or a [fmt.Stringer] by its Error or String method, and
// numbers without an exponent. An [llms.File], or a slice of files, is attached at the
// position of its variable. A nil pointer or a missing map key is an error.
package prompt
