// Package catena is the overview of Catena, a library for multi-step LLM applications.
// The package has no declarations: import the packages below.
//
// A prompt template, a model and an output parser form a typed chain:
//
//	recipes := chain.New(
//		prompt.Must[Order]("What is the recipe for {dish}?"),
//		openai.New("gpt-6-luna"),
//		outputparser.Auto(outputparser.For[Recipe]()),
//	)
//	recipe, err := recipes.Invoke(ctx, Order{Dish: "fish and chips"})
//
// A nil error means a complete, valid value. A truncated, refused, ambiguous or
// invalid response returns an error that identifies the cause. Replacing the model or
// the parsing method changes one line of code.
//
// # Building a chain
//
//   - [github.com/catena/catena/chain] composes, runs, streams and resumes steps.
//   - [github.com/catena/catena/prompt] renders an input as a request.
//   - [github.com/catena/catena/llms] defines messages, errors and Model. Its
//     subpackages openai, anthropic, gemini, palm and local construct models.
//   - [github.com/catena/catena/outputparser] requests structured output, and
//     parses and validates the response.
//   - [github.com/catena/catena/tool] defines the functions that a model may call.
//
// # Running in production
//
//   - [github.com/catena/catena/trace] provides traces, usage meters and budgets.
//   - [github.com/catena/catena/store] persists conversations, cached responses and runs.
//   - [github.com/catena/catena/chain/chainhttp] serves a chain over HTTP.
//   - [github.com/catena/catena/chain/temporal] distributes a chain over Temporal workers.
//
// # Testing and extending
//
//   - [github.com/catena/catena/llms/llmtest] provides scripted models.
//   - [github.com/catena/catena/eval] compares variants of a chain on labelled data.
//   - [github.com/catena/catena/stream] lets your own steps, middleware and parsers stream.
//   - [github.com/catena/catena/langchain] adapts models and chains to and from langchaingo.
//
// The repository's README lists the tutorials and the manual.
package catena
