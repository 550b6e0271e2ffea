// Package models creates models from the examples' -model flags.
package models

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/catena/catena/llms"
	"github.com/catena/catena/llms/anthropic"
	"github.com/catena/catena/llms/gemini"
	"github.com/catena/catena/llms/openai"
	"github.com/catena/catena/llms/palm"
)

// SpecFormats lists the spec formats that New accepts, for a flag's help text.
const SpecFormats = "openai:NAME, gemini:NAME, anthropic:NAME, palm:NAME, local or local:FILE_OR_NAME"

// New returns the model that spec names, such as "openai:gpt-6-luna". The spec
// "local" selects the model in CATENA_MODEL, or else the default model of make demo.
func New(ctx context.Context, spec string) (*llms.Model, error) {
	provider, name, _ := strings.Cut(spec, ":")
	switch {
	case provider == "local":
		return newLocal(ctx, cmp.Or(name, os.Getenv("CATENA_MODEL"))), nil
	case provider == "openai" && name != "":
		return openai.New(name), nil
	case provider == "gemini" && name != "":
		return gemini.New(name), nil
	case provider == "anthropic" && name != "":
		return anthropic.New(name), nil
	case provider == "palm" && name != "":
		return palm.New(name), nil
	}
	return nil, fmt.Errorf("unknown model %q: expected %s", spec, SpecFormats)
}
