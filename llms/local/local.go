// Package local runs a model on this machine, with no API key and no account.
//
//	model := local.New(local.Default)
//	defer model.Close()
//
// The first call starts llama.cpp's llama-server as a subprocess that no other user or host
// can access. The subprocess exits on Close or when the program exits, and is restarted after
// a crash. This package does not install llama-server; the lookup order is [WithServer], PATH,
// then the installation from `make demo`.
//
// Every model supports every parsing method, because a grammar enforces a required tool call.
// Automatic tool choice fails with [llms.ErrUnsupported] unless the chat template supports
// tools.
//
// Message text cannot inject a conversation turn: a zero-width space is inserted
// into each of the model's control tokens that occurs in a request.
package local

import (
	"github.com/catena/catena/internal/llamacpp"
	"github.com/catena/catena/llms"
)

// Default names a general-purpose model with 0.8 billion parameters and tool support. The
// model is an 834 MB download under the Apache-2.0 license.
const Default = "ggml-org/Qwen3.5-0.8B-GGUF:Q8_0"

// New returns a local model. model is the path of a GGUF file, or a Hugging Face
// name of the form owner/repo:quant, which the first call downloads into the
// standard Hugging Face cache. New does no I/O.
//
// Small models can repeat text indefinitely, so a response is limited to 2,048 tokens unless
// [llms.WithMaxTokens] is set. A call that reaches the limit fails with [llms.ErrTruncated].
//
// Traces and errors identify a GGUF file by its base name.
//
// After Close, calls to the model and to its copies fail.
func New(model string, opts ...llms.Option) *llms.Model {
	// Passing model as an option makes the full path part of cache and journal keys.
	pathOption := llms.ProviderOption(providerName, "model", model)
	return llms.NewModel(llamacpp.GetModelName(model), newServerPool(model), pathOption).With(opts...)
}
