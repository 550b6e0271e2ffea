package trace

import (
	"context"
	"slices"
	"sync"
	"time"
)

// maxNodeCount is the maximum number of spans that a Tree stores.
const maxNodeCount = 10_000

// A Tree stores the spans of a run, and is safe to read concurrently with the run. A
// Tree stores at most 10,000 spans, and records only the count and usage of later spans.
type Tree struct {
	options

	mu        sync.Mutex
	root      treeNode
	nodeCount int
}

// A Node is the record of a span in a [Tree].
type Node struct {
	Kind     Kind
	Name     string
	Path     string
	Start    time.Time
	Duration time.Duration // the time since Start, if Running is true
	Running  bool

	Attempts  int
	Repairs   []Repair // Repair.Path is set only with [WithContent]
	ErrorKind string   // the [ErrorKind] of the span's error
	Usage     Usage    // the total token usage of the span and its descendants

	Provider, Model, Finish string // set only for a model call

	Input, Output, Error string // set only with [WithContent]

	Children []Node // the child spans, in start order
	Omitted  int    // the number of descendants not stored because of the 10,000-span limit
}

// A treeNode is the mutable form of a [Node].
type treeNode struct {
	data         Node
	children     []*treeNode
	usage        Usage // the token usage of the span and of its omitted descendants
	omittedCount int
}

// A treePosition is the innermost span that a tree stores, and its node. A treePosition is stored only in the context,
// because a tree that referenced spans would retain each Span.Err, which can contain a response.
type treePosition struct {
	span *Span
	node *treeNode
}

type positionKey struct{ tree *Tree }

// NewTree returns an empty tree configured by opts. Pass the tree to [With].
func NewTree(opts ...Option) *Tree { return &Tree{options: newOptions(opts)} }

func (t *Tree) getPosition(ctx context.Context) treePosition {
	if p, ok := ctx.Value(positionKey{t}).(treePosition); ok {
		return p
	}
	return treePosition{node: &t.root}
}

// Start implements [Observer].
func (t *Tree) Start(ctx context.Context, s *Span) context.Context {
	parent := t.getPosition(ctx).node
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.nodeCount == maxNodeCount {
		parent.omittedCount++
		return ctx
	}
	t.nodeCount++
	node := &treeNode{data: Node{Kind: s.Kind, Name: s.Name, Path: s.Path, Start: s.Start, Running: true}}
	parent.children = append(parent.children, node)
	return context.WithValue(ctx, positionKey{t}, treePosition{s, node})
}

// End implements [Observer].
func (t *Tree) End(ctx context.Context, s *Span) {
	p := t.getPosition(ctx)
	var data Node
	if p.span == s {
		data = t.newNode(s)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if p.span == s {
		p.node.data = data
	}
	p.node.usage.add(s.Usage)
}

// Root returns a deep copy of the tree. The root represents the entire run, and has
// only Children, Usage and Omitted.
func (t *Tree) Root() Node {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.root.createSnapshot()
}

func (node *treeNode) createSnapshot() Node {
	n := node.data
	n.Usage, n.Omitted, n.Repairs = node.usage, node.omittedCount, slices.Clone(n.Repairs)
	if n.Running {
		n.Duration = time.Since(n.Start)
	}
	for _, c := range node.children {
		child := c.createSnapshot()
		n.Children = append(n.Children, child)
		n.Usage.add(child.Usage)
	}
	return n
}

// An Option configures a [Tree] or a [Log].
type Option func(*options)

type options struct{ includeContent bool }

// WithContent enables recording of prompts, responses, tool arguments and tool results,
// and of error messages and repair paths, which may quote the same content.
func WithContent() Option { return func(o *options) { o.includeContent = true } }

func newOptions(opts []Option) (o options) {
	for _, opt := range opts {
		opt(&o)
	}
	return o
}

// newNode converts the ended span s to a Node, with content only if o.includeContent is set.
func (o options) newNode(s *Span) Node {
	n := Node{
		Kind: s.Kind, Name: s.Name, Path: s.Path, Start: s.Start, Duration: s.Duration,
		Attempts: s.Attempts, Repairs: slices.Clone(s.Repairs), ErrorKind: ErrorKind(s.Err),
		Provider: s.Provider, Model: s.Model, Finish: s.Finish, Usage: s.Usage,
	}
	if !o.includeContent {
		for i := range n.Repairs {
			n.Repairs[i].Path = "" // Path contains keys from the model's output
		}
		return n
	}
	if s.Err != nil {
		n.Error = s.Err.Error()
	}
	if s.Content != nil {
		n.Input, n.Output = s.Content()
	}
	return n
}
