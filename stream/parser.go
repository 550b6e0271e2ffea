package stream

// A Parser is embedded in an output parser's struct to enable incremental parsing of a
// response. A is *llms.Response, and B is the parser's output type. Like a [Streamer],
// a Parser applies only to its owner.
type Parser[A, B any] struct {
	owner any
	start func(Sink[B]) (Sink[A], func())
}

// NewParser returns the Parser to embed in owner, and panics if owner is not a
// pointer.
//
// start is called once for each model call, with a non-nil output sink. start returns
// the sink for the chunks of the response, and a function that is called when the
// response has ended or failed. input and finish may be nil. The step's final value
// always comes from the owner's Parse method.
func NewParser[A, B any](owner any, start func(output Sink[B]) (input Sink[A], finish func())) Parser[A, B] {
	mustBePointer("NewParser", owner)
	return Parser[A, B]{owner, start}
}

func (p *Parser[A, B]) getParser() *Parser[A, B] { return p }

// StartParser starts the incremental parsing of one response. parser converts
// the chunks sent to input into events for output. input is nil if output is nil
// or parser does not support streaming. The caller must call finish, which is
// never nil, when the response has ended or failed.
func StartParser[A, B any](parser any, output Sink[B]) (input Sink[A], finish func()) {
	if embedder, ok := parser.(interface{ getParser() *Parser[A, B] }); ok && output != nil {
		if p := embedder.getParser(); p != nil && p.owner == parser {
			input, finish = p.start(output)
		}
	}
	if finish == nil {
		finish = doNothing
	}
	return input, finish
}

func doNothing() {}
