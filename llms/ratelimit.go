package llms

import (
	"fmt"
	"hash/maphash"
	"maps"
	"sync"

	"github.com/catena/catena/llms/internal/ratelimit"
)

// WithRateLimit spaces calls evenly to stay within requestsPerMinute and
// tokensPerMinute. Zero means no limit. A call's tokens are estimated before the call
// and corrected afterward.
//
// All callers of a model and of its copies share the limits, separately for each
// endpoint and API key. With or without this option, a model also adapts its rate
// to the provider's 429 responses, and a 429 does not count against [WithRetries]
// while other calls succeed.
func WithRateLimit(requestsPerMinute, tokensPerMinute int) Option {
	return func(c *config) {
		if requestsPerMinute < 0 || tokensPerMinute < 0 {
			c.recordError(fmt.Errorf("WithRateLimit(%d, %d): expected 0 or more", requestsPerMinute, tokensPerMinute))
		}
		c.rateLimits = ratelimit.Limits{RequestsPerMinute: requestsPerMinute, TokensPerMinute: tokensPerMinute}
	}
}

// A limiterSet holds a rate limiter for each account that is in use.
type limiterSet struct {
	mu                sync.Mutex
	limitersByAccount map[uint64]*ratelimit.Limiter // keyed by a hash, so that printing a Model reveals no API key
	sweepThreshold    int                           // the length of limitersByAccount at which idle limiters are deleted
}

var accountSeed = maphash.MakeSeed()

func (s *limiterSet) getLimiter(conn *Connection) *ratelimit.Limiter {
	s.mu.Lock()
	defer s.mu.Unlock()
	accountHash := maphash.Comparable(accountSeed, [2]string{conn.BaseURL, conn.APIKey})
	if s.limitersByAccount[accountHash] == nil {
		if len(s.limitersByAccount) >= s.sweepThreshold {
			maps.DeleteFunc(s.limitersByAccount, func(_ uint64, l *ratelimit.Limiter) bool { return l.IsIdle() })
			s.sweepThreshold = 2*len(s.limitersByAccount) + 64
		}
		s.limitersByAccount[accountHash] = new(ratelimit.Limiter)
	}
	return s.limitersByAccount[accountHash]
}

// estimateRequestTokens returns the token count to reserve for req, at most maxTokens.
func estimateRequestTokens(req *Request, maxTokens int) int {
	if maxTokens == 0 {
		return 0
	}
	tokenCount := req.Settings.MaxTokens
	for _, m := range req.Messages {
		tokenCount += m.EstimateTokens()
	}
	return min(tokenCount, maxTokens)
}

// EstimateTokens estimates the token count of m: one token for every three bytes
// of text, which overestimates English, and 1,000 for a file.
func (m Message) EstimateTokens() int {
	byteCount := 12 // the role counts as 4 tokens
	for _, p := range m.Parts {
		switch byteCount += len(p.Text); {
		case p.File != nil:
			byteCount += 3000
		case p.ToolCall != nil:
			byteCount += len(p.ToolCall.Name) + len(p.ToolCall.Arguments)
		case p.ToolResult != nil:
			byteCount += len(p.ToolResult.Content)
		}
	}
	return (byteCount + 2) / 3
}
