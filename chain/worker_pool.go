package chain

import (
	"context"
	"sync"
)

// A RunOption configures how the items of a list or a batch run.
type RunOption func(*runConfig)

type runConfig struct{ concurrency int }

const defaultConcurrency = 8

func newRunConfig(opts []RunOption) runConfig {
	c := runConfig{concurrency: defaultConcurrency}
	for _, opt := range opts {
		opt(&c)
	}
	return c
}

// Concurrency sets the maximum number of items that run concurrently to n. The default is 8.
func Concurrency(n int) RunOption {
	mustBeAtLeast("Concurrency", 1, n)
	return func(c *runConfig) { c.concurrency = n }
}

// A workerPool runs jobs in FIFO order. submitJobs never blocks. The first error cancels the remaining jobs.
type workerPool[J, O any] struct {
	ctx         context.Context
	cancel      context.CancelFunc
	concurrency int
	execute     func(ctx context.Context, index int, job J) (O, error)
	wg          sync.WaitGroup

	mu          sync.Mutex
	jobs        []J
	outputs     []O
	nextIndex   int
	workerCount int
	err         error
}

// newWorkerPool returns a pool that calls execute for each job, on at most concurrency goroutines. The caller must call
// waitForOutputs or cancelAndWait.
func newWorkerPool[J, O any](ctx context.Context, concurrency int, execute func(context.Context, int, J) (O, error)) *workerPool[J, O] {
	p := &workerPool[J, O]{concurrency: concurrency, execute: execute, outputs: []O{}}
	p.ctx, p.cancel = context.WithCancel(ctx)
	return p
}

func (p *workerPool[J, O]) submitJobs(jobs ...J) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.jobs, p.outputs = append(p.jobs, jobs...), append(p.outputs, make([]O, len(jobs))...)
	for range min(len(jobs), p.concurrency-p.workerCount) {
		p.workerCount++
		p.wg.Go(p.runWorker)
	}
}

func (p *workerPool[J, O]) runWorker() {
	for index, job, ok := p.dequeueJob(); ok; index, job, ok = p.dequeueJob() {
		p.runJob(index, job)
	}
}

func (p *workerPool[J, O]) dequeueJob() (index int, job J, ok bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.nextIndex == len(p.jobs) || p.err != nil {
		p.workerCount--
		return 0, job, false
	}
	p.nextIndex++
	return p.nextIndex - 1, p.jobs[p.nextIndex-1], true
}

func (p *workerPool[J, O]) runJob(index int, job J) {
	var out O
	err := errGoexit
	defer func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.outputs[index] = out; err != nil && p.err == nil {
			p.err = err
			p.cancel()
		}
	}()
	out, err = p.execute(p.ctx, index, job)
}

// waitForOutputs returns the outputs in submission order, or the first error.
func (p *workerPool[J, O]) waitForOutputs() ([]O, error) {
	p.wg.Wait()
	p.cancel()
	if p.err != nil {
		return nil, p.err
	}
	return p.outputs, nil
}

func (p *workerPool[J, O]) cancelAndWait() {
	p.cancel()
	p.wg.Wait()
}
