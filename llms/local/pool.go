package local

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"

	"github.com/catena/catena/internal/httpclient"
	"github.com/catena/catena/internal/llamacpp"
	"github.com/catena/catena/llms"
)

var errClosed = errors.New("the model is closed")

// A serverPool is the [llms.Provider] of a model and its copies. The pool has one serverInstance for
// each combination of WithServer, WithSlots, WithContextSize and WithArgs values.
type serverPool struct {
	model  string
	ctx    context.Context // cancelled by Close
	cancel context.CancelCauseFunc

	mu                 sync.Mutex
	instances          map[string]*serverInstance
	instanceGoroutines sync.WaitGroup
}

// A serverInstance is one llama-server process.
type serverInstance struct {
	ready chan struct{} // closed when startup ends; the other fields must not be read before ready is closed
	err   error

	server        *llamacpp.Server
	conn          llms.Connection
	tokens        *controlTokens
	slotSemaphore chan struct{} // one element per call in progress
}

func newServerPool(model string) *serverPool {
	p := &serverPool{model: model, instances: map[string]*serverInstance{}}
	p.ctx, p.cancel = context.WithCancelCause(context.Background())
	return p
}

// getInstance returns a ready instance for the options in ctx. Concurrent callers wait for the
// same server startup, which continues if ctx is cancelled.
func (p *serverPool) getInstance(ctx context.Context) (*serverInstance, error) {
	config, err := buildServerConfig(p.model, llms.ConnectionFrom(ctx))
	if err != nil {
		return nil, err
	}
	instance, err := p.getOrStartInstance(config)
	if err != nil {
		return nil, err
	}
	select {
	case <-instance.ready:
		return instance, instance.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (p *serverPool) getOrStartInstance(c llamacpp.Config) (*serverInstance, error) {
	key := fmt.Sprintf("%q %d %d %q", c.Program, c.Slots, c.ContextSize, c.Args)
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ctx.Err() != nil {
		return nil, errClosed
	}
	instance := p.instances[key]
	if instance == nil || instance.isUnusable() {
		previousInstance := instance
		instance = &serverInstance{ready: make(chan struct{})}
		p.instances[key] = instance
		p.instanceGoroutines.Go(func() {
			if previousInstance != nil && previousInstance.server != nil {
				previousInstance.server.Stop() // the process is still running if only its socket file was deleted
			}
			instance.run(p.ctx, c)
		})
	}
	return instance, nil
}

// Close stops all running and starting instances, and waits for their processes to exit.
func (p *serverPool) Close() error {
	p.mu.Lock()
	p.cancel(errClosed)
	p.mu.Unlock()
	p.instanceGoroutines.Wait()
	return nil
}

// run starts a server with the configuration c and blocks until the server exits. Cancelling ctx stops the server.
func (instance *serverInstance) run(ctx context.Context, c llamacpp.Config) {
	if err := instance.start(ctx, c); err != nil {
		instance.err = startError{err}
		close(instance.ready)
		return
	}
	close(instance.ready)
	select {
	case <-ctx.Done():
		instance.server.Stop()
	case <-instance.server.Exited():
	}
}

func (instance *serverInstance) start(ctx context.Context, c llamacpp.Config) error {
	server, err := llamacpp.Start(ctx, c)
	if err != nil {
		return err
	}
	vocabulary, err := llamacpp.ReadVocabulary(server.Props.ModelPath)
	if err != nil {
		server.Stop()
		return err
	}
	instance.server = server
	instance.tokens = newControlTokens(vocabulary, server.Props.ChatTemplate)
	instance.slotSemaphore = make(chan struct{}, server.Props.Slots)
	instance.conn = newConnection(server)
	return nil
}

func newConnection(server *llamacpp.Server) llms.Connection {
	return llms.Connection{
		BaseURL:    llamacpp.URL + "/v1",
		APIKey:     server.Key,
		HTTPClient: httpclient.NewClient(&http.Client{Transport: server.Transport}),
	}
}

// isUnusable reports whether the server failed to start or has become unreachable.
func (instance *serverInstance) isUnusable() bool {
	select {
	case <-instance.ready:
		return instance.err != nil || instance.server.IsUnreachable()
	default:
		return false
	}
}

// acquireSlot returns an instance with one slot reserved until releaseSlot is called. Calls
// queue in acquireSlot because queueing in the server would count toward the idle timeout.
func (p *serverPool) acquireSlot(ctx context.Context) (*serverInstance, error) {
	for {
		instance, err := p.getInstance(ctx)
		if err != nil {
			return nil, err
		}
		select {
		case instance.slotSemaphore <- struct{}{}:
			if !instance.isUnusable() {
				return instance, nil
			}
			instance.releaseSlot()
		case <-instance.server.Exited(): // the next iteration restarts the server without consuming a retry
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (instance *serverInstance) releaseSlot() { <-instance.slotSemaphore }
