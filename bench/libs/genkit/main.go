// Command genkit requests a typed value from a loopback server with Genkit.
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/firebase/genkit/go/ai"
	"github.com/firebase/genkit/go/genkit"
	"github.com/firebase/genkit/go/plugins/compat_oai"
	"github.com/openai/openai-go/option"
)

type capitalOutput struct {
	City string `json:"city"`
}

func main() {
	g := startWithOpenAIPlugin("http://127.0.0.1:"+os.Args[1]+"/v1", "json")
	output, _, err := genkit.GenerateData[capitalOutput](context.Background(), g, ai.WithPrompt("What is the capital of %s?", "Peru"))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(output.City)
}

func startWithOpenAIPlugin(url, name string, opts ...option.RequestOption) *genkit.Genkit {
	plugin := &compat_oai.OpenAICompatible{Provider: "loopback", BaseURL: url, APIKey: "none", Opts: opts}
	return startGenkit(genkit.WithPlugins(plugin), genkit.WithDefaultModel("loopback/"+name))
}

// startGenkit initializes Genkit with opts, and disables Genkit's reflection server and trace export.
func startGenkit(opts ...genkit.GenkitOption) *genkit.Genkit {
	_ = os.Unsetenv("GENKIT_ENV")
	_ = os.Unsetenv("GENKIT_TELEMETRY_SERVER")
	return genkit.Init(context.Background(), opts...)
}
