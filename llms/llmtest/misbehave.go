package llmtest

import (
	"encoding/json"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/catena/catena/internal/jsontree"
	"github.com/catena/catena/internal/textutil"
	"github.com/catena/catena/llms"
)

// A Fault is a failure that [Model.Misbehave] injects into a response.
type Fault string

// The faults that can be injected.
const (
	Cut       Fault = "cut"        // the response is truncated at the token limit
	Drop      Fault = "drop"       // the response is truncated with no finish reason, as after a lost connection
	Fence     Fault = "fence"      // the text is in a code fence, between two sentences
	WrongType Fault = "wrong type" // one JSON value has a type that the parser cannot repair
	Refuse    Fault = "refuse"     // the response is a refusal
	RateLimit Fault = "rate limit" // HTTP 429 with a Retry-After of 1 ms
)

var allFaults = []Fault{Cut, Drop, Fence, WrongType, Refuse, RateLimit}

// Misbehave returns a model that uses m's script and, with the given probability from
// 0 to 1, injects one of faults into each response. If faults is empty, any Fault may
// be injected. A response with a fault still advances the script. Fence has no effect
// on a response without text, and WrongType has no effect on a response without JSON.
//
// The outcome for a request depends only on seed, the request, and the number of
// earlier identical requests, so the outcome is deterministic under concurrency.
func (m *Model) Misbehave(seed uint64, probability float64, faults ...Fault) *Model {
	if !(probability >= 0 && probability <= 1) {
		panic(fmt.Sprintf("llmtest: Misbehave: probability is %v, expected 0 to 1", probability))
	}
	for _, f := range faults {
		if !slices.Contains(allFaults, f) {
			panic(fmt.Sprintf("llmtest: Misbehave: fault is %q, expected one of %q", f, allFaults))
		}
	}
	if faults = slices.Clone(faults); len(faults) == 0 {
		faults = allFaults
	}
	var mu sync.Mutex
	countByHash := map[uint64]uint64{} // number of requests received, by request hash
	newRand := func(req *llms.Request) *rand.Rand {
		hash := fnv.New64a()
		fmt.Fprint(hash, req)
		mu.Lock()
		defer mu.Unlock()
		countByHash[hash.Sum64()]++
		fmt.Fprint(hash, countByHash[hash.Sum64()])
		return rand.New(rand.NewPCG(seed, hash.Sum64()))
	}
	return newModel(func(req *llms.Request) (*llms.Response, error) {
		resp, err := m.provider.respond(req)
		if err != nil || resp == nil {
			return resp, err
		}
		rng := newRand(req)
		if rng.Float64() >= probability {
			return resp, nil
		}
		return injectFault(*resp, faults[rng.IntN(len(faults))], rng)
	})
}

func injectFault(resp llms.Response, fault Fault, rng *rand.Rand) (*llms.Response, error) {
	text, calls := resp.Text(), resp.ToolCalls()
	lastOutput := &text // points to the last tool call's arguments, or to text if calls is empty
	if len(calls) > 0 {
		lastOutput = &calls[len(calls)-1].Arguments
	}
	switch fault {
	case RateLimit:
		// The error wraps both ErrRateLimited and apiErr, and apiErr.Kind is nil. With Kind
		// set, the adaptive rate limiter would throttle the model, which would make tests slow
		// and timing-dependent.
		apiErr := &llms.APIError{Status: http.StatusTooManyRequests, Message: "too many requests", Retryable: true, RetryAfter: time.Millisecond}
		return nil, fmt.Errorf("%w: %w", llms.ErrRateLimited, apiErr)
	case Refuse:
		text, calls, resp.Finish = "I can't help with that.", nil, llms.FinishRefused
	case Cut, Drop:
		*lastOutput = textutil.TrimPartialRune((*lastOutput)[:rng.IntN(max(len(*lastOutput), 1))])
		if resp.Finish = llms.FinishLength; fault == Drop {
			resp.Finish = ""
		}
	case WrongType:
		*lastOutput = injectWrongType(*lastOutput, rng)
	case Fence:
		if text != "" {
			text = wrapInCodeFence(text)
		}
	}
	resp.Message.Parts, resp.RawFinish = Calls(calls...).Message.Parts, ""
	if text != "" {
		resp.Message.Parts = slices.Insert(resp.Message.Parts, 0, llms.Part{Text: text})
	}
	return &resp, nil
}

func wrapInCodeFence(text string) string {
	language := ""
	if json.Valid([]byte(text)) {
		language = "json"
	}
	return "Sure, here it is:\n\n```" + language + "\n" + text + "\n```\n\nLet me know if you need more."
}

// injectWrongType replaces one leaf of the JSON in text, selected by rng, with a value of
// another type. It returns text unchanged if text is not JSON.
func injectWrongType(text string, rng *rand.Rand) string {
	root, err := jsontree.Parse([]byte(text))
	if err != nil {
		return text
	}
	v := &root
	for len(v.Items) > 0 {
		v = &v.Items[rng.IntN(len(v.Items))]
	}
	replacement := jsontree.NewString("several")
	if v.Kind != jsontree.Number && v.Kind != jsontree.Bool && v.Kind != jsontree.Object {
		replacement = jsontree.NewArray(jsontree.NewArray(jsontree.NewInt(1), jsontree.NewInt(2)), jsontree.NewBool(true))
	}
	replacement.Key = v.Key
	*v = replacement
	return string(root.JSON())
}
