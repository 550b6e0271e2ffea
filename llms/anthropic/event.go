package anthropic

import (
	"cmp"
	jsonv1 "encoding/json"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"net/http"

	"github.com/catena/catena/llms"
	"github.com/catena/catena/llms/internal/apiclient"
)

// An event is a decoded stream event. A non-streaming body decodes into the embedded
// message, and the token counts of a message_delta event decode into the embedded Usage.
type event struct {
	message
	Type         string          `json:"type"`
	Error        *jsontext.Value `json:"error"`
	Message      message         `json:"message"` // set only in a message_start event
	Index        int             `json:"index"`
	ContentBlock jsontext.Value  `json:"content_block"`
	Delta        struct {
		stopInfo
		Text        string `json:"text"`
		PartialJSON string `json:"partial_json"`
		Thinking    string `json:"thinking"`
		Signature   string `json:"signature"`
	} `json:"delta"`
}

type message struct {
	stopInfo
	Model   string           `json:"model"`
	Content []jsontext.Value `json:"content"`
	Usage   usage            `json:"usage"`
}

type stopInfo struct {
	StopReason  string `json:"stop_reason"`
	StopDetails struct {
		Explanation string `json:"explanation"`
	} `json:"stop_details"`
}

// usage holds cumulative token counts, each optional in an event. The fields are
// float64 because a gateway may encode a count as 5.0.
type usage struct {
	InputTokenCount      float64 `json:"input_tokens"` // excludes CacheWriteTokenCount and CacheReadTokenCount
	CacheWriteTokenCount float64 `json:"cache_creation_input_tokens"`
	CacheReadTokenCount  float64 `json:"cache_read_input_tokens"`
	OutputTokenCount     float64 `json:"output_tokens"`
	OutputDetails        struct {
		ThinkingTokenCount float64 `json:"thinking_tokens"`
	} `json:"output_tokens_details"`
}

// updateCounts copies the non-zero token counts of latestUsage to u.
func (u *usage) updateCounts(latestUsage usage) {
	u.InputTokenCount, u.OutputTokenCount = cmp.Or(latestUsage.InputTokenCount, u.InputTokenCount), cmp.Or(latestUsage.OutputTokenCount, u.OutputTokenCount)
	u.CacheWriteTokenCount, u.CacheReadTokenCount = cmp.Or(latestUsage.CacheWriteTokenCount, u.CacheWriteTokenCount), cmp.Or(latestUsage.CacheReadTokenCount, u.CacheReadTokenCount)
	u.OutputDetails = cmp.Or(latestUsage.OutputDetails, u.OutputDetails)
}

func (u *usage) toUsage() llms.Usage {
	return llms.Usage{
		Input: int(u.InputTokenCount + u.CacheWriteTokenCount + u.CacheReadTokenCount), Cached: int(u.CacheReadTokenCount), Output: int(u.OutputTokenCount), Reasoning: int(u.OutputDetails.ThinkingTokenCount),
	}
}

// parseEvent decodes data into e. It ignores a type mismatch, because a new event type may reuse a JSON key. In
// a content_block_delta event a type mismatch is an error, because skipping the field would lose content.
func parseEvent(data []byte, e *event) error {
	*e = event{}
	err := json.Unmarshal(data, e, apiclient.LenientJSON)
	if err == nil {
		return nil
	}
	if !jsonv1.Valid(data) {
		return &llms.APIError{Status: http.StatusOK, Message: "an event is not JSON: " + err.Error(), Retryable: true}
	}
	if _ = jsonv1.Unmarshal(data, e); e.Type == "content_block_delta" { // jsonv1 continues decoding after a type mismatch
		return apiclient.NewMalformedResponseError(err.Error(), data)
	}
	return nil
}
