package chain

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/catena/catena/internal/journal"
	"github.com/catena/catena/llms"
	"github.com/catena/catena/outputparser"
	"github.com/catena/catena/store"
)

// WithHistory makes the step store conversations in s. [InConversation] selects the
// conversation of a call.
//
// Earlier turns are inserted before the user messages that end the prompt. A turn
// consists of those messages, any tool calls with their results, and the final
// response. It is stored only if the step succeeds. Concurrent turns in one process
// are all stored, in order of completion, and are not visible to each other.
//
// By default every turn is sent. If a request would exceed any of limits, complete turns
// are omitted from the request, oldest first; s retains every turn.
func WithHistory(s store.Store, limits ...HistoryLimit) Option {
	if s == nil || slices.ContainsFunc(limits, func(l HistoryLimit) bool { return l.computeCost == nil }) {
		panic("chain.WithHistory: expected a non-nil store, and limits from LastTurns or LastTokens")
	}
	return func(c *config) { c.history = &historyConfig{s, slices.Clone(limits)} }
}

// A HistoryLimit bounds the number of earlier turns or tokens in a request.
type HistoryLimit struct {
	maxCost     int
	computeCost func(turn []llms.Message) int
}

// LastTurns sends at most n earlier turns.
func LastTurns(n int) HistoryLimit {
	mustBeAtLeast("LastTurns", 0, n)
	return HistoryLimit{n, func([]llms.Message) int { return 1 }}
}

// LastTokens sends at most n tokens of earlier turns, as measured by countTokens. If
// countTokens is nil, the default is [llms.Message.EstimateTokens].
func LastTokens(n int, countTokens func(llms.Message) int) HistoryLimit {
	mustBeAtLeast("LastTokens", 0, n)
	if countTokens == nil {
		countTokens = llms.Message.EstimateTokens
	}
	return HistoryLimit{n, func(turn []llms.Message) (tokenCount int) {
		for _, m := range turn {
			tokenCount += countTokens(m)
		}
		return tokenCount
	}}
}

type conversationKey struct{}

// InConversation returns a context whose steps read and append to the conversation id.
// Anyone who controls id can read that conversation, so derive it from the
// authenticated user, and not from user input alone.
func InConversation(ctx context.Context, id string) context.Context {
	return context.WithValue(ctx, conversationKey{}, id)
}

// History returns all the messages of the conversation id in s, oldest first.
func History(ctx context.Context, s store.Store, id string) ([]llms.Message, error) {
	return loadTurns(ctx, s, id, func([]llms.Message) bool { return true })
}

type historyConfig struct {
	store  store.Store
	limits []HistoryLimit
}

// A pendingTurn identifies the messages of a request that are not yet stored in its conversation.
type pendingTurn struct {
	store      store.Store
	id         string
	startIndex int // the index of the turn's first message in Request.Messages
}

// prependTurns inserts the earlier turns into req. The result is nil if h is nil.
func (h *historyConfig) prependTurns(ctx context.Context, req *llms.Request) (*pendingTurn, error) {
	if h == nil {
		return nil, nil
	}
	id, _ := ctx.Value(conversationKey{}).(string)
	if id == "" {
		return nil, errors.New("the context has no conversation ID: use chain.InConversation")
	}
	startIndex := len(req.Messages)
	for startIndex > 0 && req.Messages[startIndex-1].Role == llms.RoleUser {
		startIndex--
	}
	if startIndex == len(req.Messages) {
		return nil, errors.New("the prompt must end in a user message")
	}
	totalCosts := make([]int, len(h.limits))
	isWithinLimits := func(turn []llms.Message) bool {
		for i, limit := range h.limits {
			if totalCosts[i] += limit.computeCost(turn); totalCosts[i] > limit.maxCost {
				return false
			}
		}
		return true
	}
	// The read is journaled, so that the history of a resumed turn excludes that turn.
	earlierMessages, _, err := journal.Do(ctx, buildHistoryCall("read", id, req.Messages[startIndex:]), func() ([]llms.Message, error) {
		return loadTurns(ctx, h.store, id, isWithinLimits)
	})
	req.Messages = slices.Concat(req.Messages[:startIndex], earlierMessages, req.Messages[startIndex:])
	return &pendingTurn{h.store, id, startIndex + len(earlierMessages)}, err
}

// save appends req.Messages[t.startIndex:] and resp, without reasoning, to the conversation t.id as one turn.
func (t *pendingTurn) save(ctx context.Context, req *llms.Request, resp *llms.Response) error {
	if t == nil {
		return nil
	}
	var messages []llms.Message
	for _, m := range req.Messages[t.startIndex:] {
		if m = stripReasoning(m); len(m.Parts) > 0 {
			messages = append(messages, m)
		}
	}
	messages = append(messages, toTextMessage(req, &llms.Response{Message: stripReasoning(resp.Message)}))
	_, _, err := journal.Do(ctx, buildHistoryCall("add to", t.id, messages), func() (bool, error) {
		return true, appendTurn(ctx, t.store, t.id, messages)
	})
	return err
}

var unlimitedTextParser = outputparser.Text(outputparser.MaxBytes(math.MaxInt))

// stripReasoning returns m without reasoning blocks, instruction placeholders and
// empty parts.
func stripReasoning(m llms.Message) llms.Message {
	m.Parts = slices.Clone(m.Parts)
	isSigned := m.Payload != nil && len(m.ToolCalls()) > 0 // the provider's signature covers the exact text
	for i, p := range m.Parts {
		if isSigned || m.Role == llms.RoleUser || strings.TrimSpace(p.Text) == "" {
			continue
		}
		text, err := unlimitedTextParser.Parse(&llms.Response{Message: llms.Assistant(p.Text)})
		if err == nil || errors.Is(err, outputparser.ErrNoValue) {
			m.Parts[i].Text = text
		}
	}
	m.Parts = slices.DeleteFunc(m.Parts, func(p llms.Part) bool { return p.InstructionsPlaceholder || p == llms.Part{} })
	return m
}

// buildHistoryCall returns the journal.Call for operation on the conversation id with
// messages. text is hashed into stored keys, so its format must not change.
func buildHistoryCall(operation, id string, messages []llms.Message) journal.Call {
	text := fmt.Sprintf("%s the conversation %q\n%v\n", operation, id, &llms.Request{Messages: messages})
	return journal.Call{Identity: journal.Hash(text), DiffText: text}
}
