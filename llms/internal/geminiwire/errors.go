package geminiwire

import (
	"bytes"
	"cmp"
	"encoding/json"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/catena/catena/internal/httpclient"
	"github.com/catena/catena/llms"
	"github.com/catena/catena/llms/internal/apiclient"
)

// A wireError is the google.rpc.Status under the "error" key of a body or chunk.
type wireError struct {
	Code    int
	Status  string
	Message string
	Details []struct {
		Reason     string                     // field of google.rpc.ErrorInfo
		RetryDelay string                     // field of google.rpc.RetryInfo
		Violations []struct{ QuotaID string } // field of google.rpc.QuotaFailure
	}
}

// Patterns that identify the rejected part of a request from an error message.
var (
	formatErrorPattern     = regexp.MustCompile(`(?i)response_?(json_?)?schema|response[_ ]?mime[_ ]?type|json mode`)
	toolsErrorPattern      = regexp.MustCompile(`(?i)function[_ ]?(declarations|calling)|tool_?config`)
	thinkingErrorPattern   = regexp.MustCompile(`(?i)\bthinking[_ ]?(level|budget|config|mode)`)
	complexityErrorPattern = regexp.MustCompile(`(?i)too many states|too much branching|nesting depth|ref loops`)
)

// DecodeError classifies an error by status, header and body. body is an error object, an array of them, or plain text.
func (d *decoder) DecodeError(status int, header http.Header, body []byte) error {
	var envelope struct{ Error wireError }
	_ = json.NewDecoder(bytes.NewReader(bytes.TrimLeft(body, "[ \t\r\n"))).Decode(&envelope) // on a type mismatch, the envelope field retains its zero value
	wireErr := envelope.Error
	inferredStatus := apiclient.InferStatus(status, strconv.Itoa(wireErr.Code))
	err := llms.NewAPIError(inferredStatus, header, wireErr.Status, strings.TrimSpace(cmp.Or(wireErr.Message, httpclient.FormatExcerpt(body))))
	err.Status = status
	for _, detail := range wireErr.Details {
		if delay, parseErr := time.ParseDuration(detail.RetryDelay); parseErr == nil {
			err.RetryAfter = max(err.RetryAfter, delay)
		}
		if strings.HasPrefix(detail.Reason, "API_KEY_") { // the API reports an invalid API key with status 400, not 401
			err.Code = detail.Reason
			apiclient.MarkPermanent(err, llms.ErrAuth)
		}
		for _, violation := range detail.Violations {
			// Per-minute and daily limit errors both mention a quota, so only QuotaID identifies a daily limit.
			if strings.Contains(violation.QuotaID, "PerDay") {
				apiclient.MarkPermanent(err, llms.ErrQuota)
			}
		}
	}
	switch isTooComplex := complexityErrorPattern.MatchString(err.Message); {
	case inferredStatus != http.StatusBadRequest || err.Kind != nil:
	case thinkingErrorPattern.MatchString(err.Message):
		apiclient.MarkPermanent(err, llms.ErrUnsupported)
	case d.req.Format != nil && (isTooComplex || formatErrorPattern.MatchString(err.Message)):
		apiclient.MarkMethodRejected(err, llms.MethodNative)
	case len(d.req.Tools) > 0 && (isTooComplex || toolsErrorPattern.MatchString(err.Message)):
		apiclient.MarkMethodRejected(err, llms.MethodFunction)
	}
	return err
}
