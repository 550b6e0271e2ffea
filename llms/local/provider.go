package local

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/catena/catena/internal/httpclient"
	"github.com/catena/catena/internal/llamacpp"
	"github.com/catena/catena/llms"
	"github.com/catena/catena/llms/internal/openaiwire"
)

// exitTimeout is the maximum time that checkServerExit waits for the server process to exit.
const exitTimeout = time.Second

func (*serverPool) Service() llms.Service { return llms.Service{Name: providerName} }

var grammarDialects = []llms.Dialect{llms.DialectLlamaCpp}

func (*serverPool) Capabilities(llms.Connection) llms.Capabilities {
	return llms.Capabilities{Native: grammarDialects, Function: grammarDialects, NeedsSchemaInPrompt: true, SingleRequiredToolCall: true}
}

func (p *serverPool) Start(ctx context.Context) error {
	_, err := p.getInstance(ctx)
	return err
}

func (p *serverPool) Generate(ctx context.Context, req *llms.Request, emit func(llms.Delta) error) (*llms.Response, error) {
	var instance *serverInstance
	err := httpclient.RunWithTimerPaused(ctx, func() (err error) {
		instance, err = p.acquireSlot(ctx)
		return err
	})
	if err != nil {
		return nil, err
	}
	defer instance.releaseSlot()

	translatedReq, toolCall, err := translateRequest(req, instance.server.Props, instance.tokens)
	if err != nil {
		return nil, err
	}
	if emit == nil {
		// Always stream, so that slow generation does not trigger the idle timeout.
		emit = func(llms.Delta) error { return nil }
	}
	if toolCall != nil {
		emit = toolCall.wrapEmit(emit)
	}
	resp, err := openaiwire.GenerateChat(ctx, &openaiwire.Endpoint{Provider: providerName, Model: providerName, Conn: instance.conn}, translatedReq, emit)
	if err != nil || resp.Finish == "" {
		if exitErr := p.checkServerExit(ctx, instance, err); exitErr != nil {
			return nil, exitErr
		}
	}
	if err != nil {
		return nil, annotateError(err, req)
	}
	resp.Model = llamacpp.GetModelName(p.model)
	if resp.Finish == llms.FinishLength && resp.Usage.Output < translatedReq.Settings.MaxTokens {
		resp.RawFinish += "; the context is full, so first increase local.WithContextSize"
	}
	if toolCall != nil {
		return toolCall.convertResponse(resp)
	}
	return resp, nil
}

// checkServerExit returns an error if instance.server has exited. err is the call's error,
// or nil for a missing finish reason. If an exit could have caused err, checkServerExit
// waits up to exitTimeout for the exit, so that the next attempt starts a new server.
func (p *serverPool) checkServerExit(ctx context.Context, instance *serverInstance, err error) error {
	if err != nil && !httpclient.IsRetryable(err) && !errors.Is(err, llms.ErrTruncated) {
		return nil
	}
	select {
	case <-instance.server.Exited():
	case <-time.After(exitTimeout):
		return nil
	case <-ctx.Done():
		return nil
	}
	if p.ctx.Err() != nil {
		return errClosed
	}
	return &llms.APIError{Message: "the server crashed, and the next call restarts it: " + redactHomeDir(instance.server.DescribeExit()), Retryable: true}
}

// annotateError classifies err if err is an API error from llama-server; req.Format determines which method a
// schema error rejects. It also adds WithContextSize to the message of a context length error.
func annotateError(err error, req *llms.Request) error {
	apiErr, ok := errors.AsType[*llms.APIError](err)
	if !ok {
		return err
	}
	annotatedErr := *apiErr
	switch {
	case errors.Is(apiErr.Kind, llms.ErrContextLength):
		annotatedErr.Message += ": increase local.WithContextSize"
	case apiErr.Status == http.StatusBadRequest && strings.Contains(apiErr.Message, "JSON schema conversion failed"):
		annotatedErr.Kind, annotatedErr.Rejected = llms.ErrUnsupported, llms.MethodFunction
		if req.Format != nil {
			annotatedErr.Rejected = llms.MethodNative
		}
	case strings.Contains(apiErr.Message, "Jinja Exception"):
		annotatedErr.Kind, annotatedErr.Retryable = llms.ErrUnsupported, false
		annotatedErr.Message = fmt.Sprintf("the model's chat template rejects these messages: %s", apiErr.Message)
	}
	return &annotatedErr
}

// redactHomeDir replaces the home directory in text with "~", because the directory contains
// the username, which must not appear in logs or traces.
func redactHomeDir(text string) string {
	const separator = string(filepath.Separator)
	home, _ := os.UserHomeDir()
	if home = strings.TrimSuffix(home, separator); home == "" {
		return text
	}
	return strings.ReplaceAll(text, home+separator, "~"+separator)
}

// A startError wraps an error from starting the server and redacts the home
// directory from its message.
type startError struct{ error }

func (e startError) Error() string { return redactHomeDir(e.error.Error()) }
func (e startError) Unwrap() error { return e.error }
