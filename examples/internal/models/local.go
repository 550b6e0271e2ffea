package models

import (
	"cmp"
	"context"
	"errors"
	"log"
	"os"

	"github.com/catena/catena/internal/llamacpp"
	"github.com/catena/catena/llms"
	"github.com/catena/catena/llms/local"
)

// newLocal returns the local model called name. If name is empty, newLocal selects
// the same model as make demo: local.Default, or the installed test model if
// local.Default cannot be downloaded.
func newLocal(ctx context.Context, name string) *llms.Model {
	testModel, err := llamacpp.FindTestModel()
	if name == "" && err == nil {
		err := llamacpp.EnsureCached(ctx, llamacpp.Config{Model: local.Default, Progress: os.Stderr}, "Downloading the default model.")
		if errors.Is(err, llamacpp.ErrDownload) { // the first model call reports errors other than ErrDownload
			log.Print("The default model could not be downloaded. Using the test model, which is very small and produces low-quality output.")
			name = testModel
		}
	}
	if name != "" && name == testModel {
		// testModel often repeats text, and would take minutes to reach the default output token limit.
		return local.New(name, llms.WithMaxTokens(600))
	}
	return local.New(cmp.Or(name, local.Default))
}
