package models

import (
	"errors"
	"os"

	"github.com/catena/catena/llms"
	"github.com/catena/catena/llms/local"
	"github.com/catena/catena/outputparser"
)

// SmallModelSampling sets temperature 0.3 and repeat penalty 1.1 for the local provider
// only, so that a small model does not repeat text until the output token limit.
var SmallModelSampling = llms.ForProvider("local", llms.WithTemperature(0.3), local.WithArgs("--repeat-penalty", "1.1"))

// SelectOpenAISpec returns the spec of an OpenAI model if OPENAI_API_KEY is set, or else "local".
func SelectOpenAISpec() string { return selectSpec("openai:gpt-6-luna", "OPENAI_API_KEY") }

// SelectGoogleSpec returns the spec of a Google model if a Google API key is set, or else "local".
func SelectGoogleSpec() string {
	return selectSpec("palm:gemini-3.8-flash", "GEMINI_API_KEY", "GOOGLE_API_KEY")
}

func selectSpec(spec string, variables ...string) string {
	for _, name := range variables {
		if os.Getenv(name) != "" {
			return spec
		}
	}
	return "local"
}

// IsRecoverableError reports whether err is specific to one request: unparsable,
// truncated or refused output, or an unsupported feature. Later requests can succeed
// after such an error, unlike after an authentication error.
func IsRecoverableError(err error) bool {
	_, isParseError := errors.AsType[*outputparser.Error](err)
	_, isResponseError := errors.AsType[*llms.ReplyError](err)
	return isParseError || isResponseError || errors.Is(err, llms.ErrUnsupported)
}
