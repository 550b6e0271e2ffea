package openaiwire

import (
	"cmp"
	"encoding/json"
	"encoding/json/jsontext"
	"errors"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/catena/catena/internal/httpclient"
	"github.com/catena/catena/llms"
	"github.com/catena/catena/llms/internal/apiclient"
)

// checkErrorField returns an in-band error if field, the "error" value of a chunk, is a
// non-empty object, array or string. Some servers send a null or empty value on success.
func checkErrorField(field jsontext.Value) error {
	if len(field) <= len("{}") || strings.IndexByte(`{"[`, field[0]) < 0 {
		return nil
	}
	return apiclient.NewInBandError(field)
}

// A wireError holds the fields of a server's error body.
type wireError struct {
	code, errorType, param, message string
	failedGeneration                string // the model output that Groq rejected
}

// parseError parses body: an error object, at the top level or under "error", an
// array whose first element is an error object, or plain text.
func parseError(body []byte) *wireError {
	var value any
	if json.Unmarshal(body, &value) != nil {
		return &wireError{message: httpclient.FormatExcerpt(body)}
	}
	if array, _ := value.([]any); len(array) > 0 {
		value = array[0]
	}
	object, _ := value.(map[string]any)
	if nestedError, ok := object["error"].(map[string]any); ok {
		object = nestedError
	}
	wireErr := &wireError{
		code: formatValue(object["code"]), errorType: formatValue(object["type"]), param: formatValue(object["param"]),
		message:          cmp.Or(formatValue(object["message"]), formatValue(object["error"]), formatValue(object["detail"]), formatValue(value)),
		failedGeneration: formatValue(object["failed_generation"]),
	}
	if metadata, _ := object["metadata"].(map[string]any); metadata["raw"] != nil {
		wireErr.message += ": " + formatValue(metadata["raw"]) // a gateway's copy of the upstream error
	}
	return wireErr
}

// formatValue returns value if value is a string, "" if value is nil, and otherwise its JSON encoding.
func formatValue(value any) string {
	if text, ok := value.(string); ok || value == nil {
		return text
	}
	data, _ := json.Marshal(value)
	return string(data)
}

var (
	quotaCodes = []string{
		"insufficient_quota", "credit_balance_exhausted", "billing_hard_limit_reached",
		"organization_spend_limit_exceeded", "project_spend_limit_exceeded", "organization_usage_limit_exceeded",
	}
	invalidRequestStatuses = []int{http.StatusBadRequest, http.StatusNotFound, http.StatusUnprocessableEntity, http.StatusNotImplemented}
	settingParams          = []string{"temperature", "top_p", "stop", "seed", "reasoning_effort", "reasoning.effort"}
	formatErrorPattern     = regexp.MustCompile(`(?i)response[_ ]format|text\.format|json_schema|structured output`)
	toolsErrorPattern      = regexp.MustCompile(`(?i)\btools\b|tool[_ -]choice|tool use|(tool|function)[ -]calling|schema for function|reasoning_effort`)
)

// hasCode reports whether e.code or e.errorType is in codes.
func (e *wireError) hasCode(codes ...string) bool {
	return slices.Contains(codes, e.code) || slices.Contains(codes, e.errorType)
}

// toAPIError classifies e, which the server returned for req with status and header.
func (e *wireError) toAPIError(status int, header http.Header, req *llms.Request) *llms.APIError {
	inferredStatus := apiclient.InferStatus(status, e.code, e.errorType)
	err := llms.NewAPIError(inferredStatus, header, e.code+" "+e.errorType, e.message) // e.code or e.errorType may identify a context length error
	if err.Status, err.Code = status, cmp.Or(e.code, e.errorType); e.code == strconv.Itoa(status) {
		err.Code = e.errorType // e.code duplicates the HTTP status
	}
	switch paramOrMessage := cmp.Or(e.param, e.message); {
	case e.hasCode(quotaCodes...):
		apiclient.MarkPermanent(err, llms.ErrQuota)
	case errors.Is(err.Kind, llms.ErrContextLength):
	case e.hasCode("content_filter", "content_policy_violation"):
		apiclient.MarkPermanent(err, llms.ErrRefused)
	case e.hasCode("tool_use_failed", "json_validate_failed"):
		err.Retryable = true // the model output is invalid but the request is valid
	case !slices.Contains(invalidRequestStatuses, inferredStatus):
	case e.hasCode("unsupported_parameter", "unsupported_value") && slices.Contains(settingParams, e.param):
		apiclient.MarkPermanent(err, llms.ErrUnsupported)
	case req.Format != nil && formatErrorPattern.MatchString(paramOrMessage):
		apiclient.MarkMethodRejected(err, llms.MethodNative)
	case len(req.Tools) > 0 && toolsErrorPattern.MatchString(paramOrMessage):
		apiclient.MarkMethodRejected(err, llms.MethodFunction)
	}
	return err
}
