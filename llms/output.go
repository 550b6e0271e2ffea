package llms

import "encoding/json"

// An Output declares the output format that a parser requires, and the methods by
// which it may be requested. A [Model] uses the first method that it supports.
type Output struct {
	Name         string          `json:"name,omitzero"`
	Description  string          `json:"description,omitzero"`
	Schema       json.RawMessage `json:"schema,omitzero"` // optional for MethodInstructions
	Instructions string          `json:"instructions,omitzero"`
	Methods      []Method        `json:"methods"`

	// Functions, if set, are offered by MethodFunction instead of the single
	// function built from Name and Schema. The model must call at least one.
	Functions []Tool `json:"functions,omitzero"`

	// ParallelCalls allows the output to be any number of calls of Functions.
	ParallelCalls bool `json:"many_calls,omitzero"`
}

// A Method is a mechanism for requesting an output format.
type Method string

// The methods, in descending order of schema enforcement.
const (
	MethodNative       Method = "native"       // the provider's JSON Schema mode
	MethodFunction     Method = "function"     // a function call with a required tool choice
	MethodInstructions Method = "instructions" // format instructions in the prompt
)

// A Dialect is the subset of JSON Schema that a provider accepts. Constraints that a
// dialect cannot express move into descriptions, and the parser still validates them.
type Dialect string

// The schema dialects.
const (
	DialectJSONSchema    Dialect = "json_schema"        // accepts any schema, and the server may not enforce it
	DialectOpenAIStrict  Dialect = "openai_strict"      // has no maps; an optional field becomes required and nullable
	DialectGeminiOpenAPI Dialect = "gemini_openapi"     // has only type, format, description, nullable, enum, items, properties, required
	DialectGeminiJSON    Dialect = "gemini_json_schema" // has maps, unions and references, but no recursion
	DialectAnthropic     Dialect = "anthropic"          // has no maps, recursion or bounds, and limits the number of optional fields
	DialectLlamaCpp      Dialect = "llama_cpp"          // has the keywords that llama.cpp compiles to a grammar
)

// OutputEncoding records how an [Output] was encoded for a provider.
type OutputEncoding struct {
	Method  Method  `json:"method,omitzero"`
	Dialect Dialect `json:"dialect,omitzero"`

	// Wrapper is the key under which the value is nested, if the provider requires an
	// object and the value has another type.
	Wrapper string `json:"wrapper,omitzero"`

	// NullForAbsent reports that the dialect has no optional fields, so the model writes
	// null for an absent field.
	NullForAbsent bool `json:"null_for_absent,omitzero"`

	// ToolChoiceRelaxed reports that the model rejects a required tool choice, so the
	// prompt instructs the model to call the function instead.
	ToolChoiceRelaxed bool `json:"unforced,omitzero"`

	// Deferred reports that the output format was not requested, because the model does
	// not support the format together with tools. After the last tool call, the caller
	// requests the format without tools.
	Deferred bool `json:"postponed,omitzero"`
}
