// Package stream is the protocol by which chains, models and output parsers
// pass chunks to each other. Applications read a stream with chain.Stream; this
// package is for authors of steps, middleware and parsers.
//
// A producer sends each chunk to a [Sink] as an [Event], and returns the complete
// output as usual. The sink is nil when the caller is not streaming.
//
// chain.StreamFunc makes a streaming chain or model middleware from a function,
// and [Invoke] passes its sink on to an inner chain:
//
//	logged := chain.StreamFunc("log", func(ctx context.Context, req *llms.Request, sink stream.Sink[*llms.Response]) (*llms.Response, error) {
//		log.Print(req)
//		return stream.Invoke(ctx, model, req, sink)
//	})
//
// A chain with its own type embeds a [Streamer], and an output parser embeds a
// [Parser].
//
// Streaming is opt-in for each wrapper and is never inherited by embedding. A type
// that embeds a model and overrides Invoke, for example to redact the response, emits
// no chunks, so no chunk can bypass the overriding Invoke.
package stream
