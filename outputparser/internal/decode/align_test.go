package decode_test

import (
	"testing"

	"github.com/catena/catena/outputparser/internal/decode"
)

const unionSchema = `{"anyOf":[
	{"type":"object","properties":{"kind":{"const":"circle"},"radius":{"type":"number"}},"required":["kind","radius"]},
	{"type":"object","properties":{"kind":{"const":"square"},"side":{"type":"number"}},"required":["kind","side"]}]}`

func TestAligner_RepairsUnambiguousValue(t *testing.T) {
	runSuccessCases(t, newOptions(), []successCase{
		{"number for string", personSchema, `{"name":1.10}`, `{"name":"1.10"}`, "number_for_string/name"},
		{"string for number", integerListSchema, `["7", 8.0]`, `[7,8]`, "string_for_number/0 whole_number/1"},
		{"string for boolean", `{"type":"array","items":{"type":"boolean"}}`, `["False"]`, `[false]`, "string_for_boolean/0"},
		{"list for string", personSchema, `{"name":["a","b"]}`, `{"name":"a\nb"}`, "list_for_string/name"},
		{"embedded JSON", personSchema, `"{\"name\":\"Ada\"}"`, personJSON, "encoded_json"},
		{"folded key", personSchema, `{"NAME":"Ada"}`, personJSON, "key_spelling/name"},
		{"folded enum member", colorSchema, `"Dark_Blue"`, `"dark blue"`, "enum_spelling"},
		{"undeclared key", personSchema, `{"name":"Ada","city":"London"}`, personJSON, "undeclared_key/city"},
		{"null for optional", personSchema, `{"name":"Ada","age":null}`, personJSON, "null_for_optional/age"},
		{"duplicate key", personSchema, `{"name":"Ada","name":"Ada"}`, personJSON, "repeated_key/name"},
		{"object wrapper", personSchema, `{"person":` + personJSON + `}`, personJSON, "wrapper"},
		{"array wrapper", personSchema, `[` + personJSON + `]`, personJSON, "wrapper"},
		{"missing wrapper", `{"type":"object","properties":{"ids":` + integerListSchema + `}}`, `[1,2]`, `{"ids":[1,2]}`, "bare_list"},
		{"scalar for list", `{"type":"object","properties":{"ids":` + integerListSchema + `}}`, `{"ids":1}`, `{"ids":[1]}`, "scalar_for_list/ids"},
		{"union branch", unionSchema, `{"kind":"square","side":"2"}`, `{"kind":"square","side":2}`, "string_for_number/side"},
		{"union branch with lowest repair cost", `{"anyOf":[{"type":"integer"},{"type":"string"}]}`, `"7"`, `"7"`, ""},
	})
}

func TestAligner_RejectsLossyOrAmbiguousRepair(t *testing.T) {
	runFailureCases(t, newOptions(), []failureCase{
		{"missing key", personSchema, `{"age":36}`, decode.Invalid, "/name: a string, nothing: the key is required"},
		{"fraction for integer", integerListSchema, `[3.7]`, decode.Invalid, "/0: an integer, 3.7"},
		{"possible thousands separator", integerListSchema, `["2.000"]`, decode.Invalid, `/0: an integer, "2.000"`},
		{"conflicting duplicate key", personSchema, `{"name":"Ada","Name":"Grace"}`, decode.Ambiguous, `/name: one value for the key, both "Ada" and "Grace"`},
		{"two wrappers", personSchema, `[[` + personJSON + `]]`, decode.Invalid, ": an object"},
		{"error wrapper", personSchema, `{"error":` + personJSON + `}`, decode.Invalid, "the key is required"},
		{"flat list for nested list", `{"type":"array","items":` + integerListSchema + `}`, `[1,2]`, decode.Invalid, "a list of lists"},
		{"discriminated branch", unionSchema, `{"kind":"square"}`, decode.Invalid, "/side: a number"},
		{"two oneOf branches", `{"oneOf":[{"type":"integer"},{"type":"number"}]}`, `1`, decode.Invalid, "exactly one of the choices"},
	})
}
