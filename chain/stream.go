package chain

import (
	"context"
	"iter"
)

// An Update is one event of a [Stream]. An Update is immutable and may be retained.
type Update[O any] struct {
	Value   O      // the partial output, read-only; complete and valid only if Done is set
	Step    string // the path of the running step
	Text    string // response text generated since the previous update
	Restart bool   // the consumer must discard the output of all earlier updates
	Done    bool   // the run succeeded, and no update follows
}

// Stream runs c on in and yields its partial outputs. The sequence ends with an error, or
// with a Done update whose value is what Invoke returns. Exiting the loop cancels the run
// and waits for the run to end. Each loop over the returned iterator starts a new run.
//
// Only the step that produces c's output streams. The start of any other step
// within c is an update that changes only Step. A chain that does not support
// streaming yields one Done update. The loop body runs on the caller's goroutine.
func Stream[I, O any](ctx context.Context, c Chain[I, O], in I) iter.Seq2[Update[O], error] {
	return func(yield func(Update[O], error) bool) {
		ctx, cancel := context.WithCancel(ctx)
		scope := streamScopeFromContext(ctx).newChild("")
		queue := &eventQueue[O]{ctx: ctx, events: make(chan queuedEvent[O], maxQueuedEvents), outerConsumer: scope.consumer}
		scope.consumer = queue
		var update Update[O]
		if s, ok := c.(*Step[I, O]); ok && s.name != "" {
			if update.Step = scope.newChild(s.name).path; queue.outerConsumer != nil {
				queue.outerConsumer.reportStepStart(update.Step)
			}
		}
		var out O
		err := errGoexit
		go func() {
			defer queue.close()
			rootStep := Step[I, O]{run: newStepFunc(c), continuesCaller: true}
			out, err = rootStep.invoke(scope.attachTo(ctx), in, queue.sendEvent)
		}()
		defer func() {
			cancel()
			for e := range queue.events { // queue.events is closed when the run has ended
				e.releaseBarrier()
			}
		}()
		hasOutput, ctxErr := false, error(nil)
		for e := range queue.events {
			e.releaseBarrier()
			if ctxErr = ctx.Err(); ctxErr == nil && update.applyEvent(&e, &hasOutput) && !yield(update, nil) {
				return
			}
		}
		if err == nil && ctxErr != nil { // the run finished, but some queued events were not yielded
			out, err = *new(O), ctxErr
		}
		yield(Update[O]{Value: out, Step: update.Step, Done: err == nil}, err)
	}
}

// applyEvent changes u to the update for e, and reports whether to yield u. hasOutput
// tracks whether output was yielded since the last restart.
func (u *Update[O]) applyEvent(e *queuedEvent[O], hasOutput *bool) bool {
	if u.Text, u.Restart = "", false; e.Step != "" {
		u.Step = e.Step
	}
	switch {
	case e.barrier != nil:
		return e.Step != ""
	case e.Restart:
		u.Value, u.Restart, *hasOutput = e.Value(), *hasOutput, false
		return u.Restart
	default:
		if u.Value, *hasOutput = e.Value(), true; e.ToolCall == 0 {
			u.Text = e.Text
		}
	}
	return true
}
