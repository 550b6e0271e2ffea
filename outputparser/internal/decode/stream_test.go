package decode_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catena/catena/outputparser/internal/decode"
)

// streamChunks adds chunks to a Stream for schemaJSON. It returns partial values as JSON and restarts as "restart".
func streamChunks(t *testing.T, schemaJSON string, chunks ...string) (formattedUpdates []string) {
	t.Helper()
	s := decode.NewStream(newDecoder[any](t, schemaJSON), newOptions())
	defer s.Close()
	var updates []decode.StreamUpdate
	for _, chunk := range chunks {
		update, failure := s.Add(chunk)
		require.Nil(t, failure)
		updates = append(updates, update)
	}
	// Format the updates after the last chunk, so that the test fails if a later chunk modifies an earlier value.
	for _, update := range updates {
		if update.Restart {
			formattedUpdates = append(formattedUpdates, "restart")
		}
		if update.Value.IsValid() {
			formattedUpdates = append(formattedUpdates, marshalJSON(t, update.Value.Interface()))
		}
	}
	return formattedUpdates
}

func TestStream_EmitsPartialValues(t *testing.T) {
	for _, tc := range []struct {
		name, schema     string
		chunks, expected []string
	}{
		{"open string", personSchema, []string{`{"name":"A`, `d`, `a"}`}, []string{`{"name":"A"}`, `{"name":"Ad"}`, personJSON}},
		{"complete numbers only", integerListSchema, []string{`[1`, `0, 2`, `0]`}, []string{`[10]`, `[10,20]`}},
		{"complete enum members only", `{"type":"array","items":` + colorSchema + `}`, []string{`["re`, `d"]`}, []string{`["red"]`}},
		{"no items after an invalid item", integerListSchema, []string{`[1, `, `"x", 3, `}, []string{`[1]`}},
		{"no inline citation", integerListSchema, []string{`See [1`, `] `}, nil},
		{"no reasoning", personSchema, []string{`<think>{"name":"G`, `"}</think>`, personJSON}, []string{personJSON}},
		{"restart after untagged reasoning", personSchema, []string{`{"name":"G"}`, "\n</think>\n", personJSON}, []string{`{"name":"G"}`, "restart", personJSON}},
		{"split UTF-8 sequence", personSchema, []string{"{\"name\":\"A\xc3", "\xa9\"}"}, []string{`{"name":"A"}`, `{"name":"Aé"}`}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			assert.Equal(t, tc.expected, streamChunks(t, tc.schema, tc.chunks...))
		})
	}
}

func TestStream_ItemReturnsOnlyValidCompleteItems(t *testing.T) {
	s := decode.NewStream(newDecoder[[]int](t, integerListSchema), newOptions())
	defer s.Close()
	_, failure := s.Add(`[1, "x", 3`)
	require.Nil(t, failure)

	list, isComplete := s.Item(0)
	require.True(t, isComplete)
	assert.Equal(t, []int{1}, list.Interface())

	list, isComplete = s.Item(1)
	assert.True(t, isComplete)
	assert.False(t, list.IsValid())

	_, isComplete = s.Item(2)
	assert.False(t, isComplete)
}

func TestStream_EnforcesMaxBytesAndMaxDepth(t *testing.T) {
	for _, response := range []string{`[1, 2, 3]`, `[[[1`} {
		s := decode.NewStream(newDecoder[any](t, `{}`), &decode.Options{MaxBytes: 8, MaxDepth: 2})
		_, failure := s.Add(response)
		require.NotNil(t, failure, response)
		assert.True(t, failure.OverLimit, response)
		assert.Equal(t, response, s.ReceivedText())
		s.Close()
	}
}

func TestStream_BuffersPossibleThinkTag(t *testing.T) {
	s := decode.NewStream(nil, newOptions())
	var actual []string
	for _, chunk := range []string{"<thi", "nk>plan</think>a", " <", "b <th"} {
		update, failure := s.Add(chunk)
		require.Nil(t, failure)
		actual = append(actual, update.Text)
	}
	assert.Equal(t, []string{"", "a", " ", "<b "}, actual)
	assert.Equal(t, "<th", s.Close())
}
