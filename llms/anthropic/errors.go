package anthropic

import (
	"cmp"
	"encoding/json"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/catena/catena/internal/httpclient"
	"github.com/catena/catena/llms"
	"github.com/catena/catena/llms/internal/apiclient"
)

// Patterns that classify the message of an error with status 400.
var (
	quotaErrorPattern      = regexp.MustCompile(`(?i)credit balance|specified (workspace )?API usage limits`)
	filterErrorPattern     = regexp.MustCompile(`(?i)content filtering`)
	settingErrorPattern    = regexp.MustCompile(`(?i)tool_choice|temperature|top_p|effort|thinking\.type|adaptive thinking|prefill`)
	formatErrorPattern     = regexp.MustCompile(`(?i)output_config|output[_ ]format|structured output`)
	toolsErrorPattern      = regexp.MustCompile(`(?i)^tools\.\d|input_schema|strict`)
	complexityErrorPattern = regexp.MustCompile(`(?i)schemas? (is|are|contains?) too|compiled grammar|grammar compilation`)
)

func (d *decoder) DecodeError(status int, header http.Header, body []byte) error {
	var envelope struct {
		Error struct {
			Type, Message string
			Details       struct {
				Code string `json:"error_code"`
			}
		}
	}
	_ = json.Unmarshal(body, &envelope) // on a type mismatch, the envelope field retains its zero value
	wireErr, message := envelope.Error, envelope.Error.Message
	inferredStatus := apiclient.InferStatus(status, wireErr.Type)
	err := llms.NewAPIError(inferredStatus, header, cmp.Or(wireErr.Details.Code, wireErr.Type), cmp.Or(message, httpclient.FormatExcerpt(body)))
	err.Status = status
	hasStrictTool := slices.ContainsFunc(d.req.Tools, func(tool llms.Tool) bool { return tool.Strict })
	switch isTooComplex := complexityErrorPattern.MatchString(message); {
	case strings.HasSuffix(wireErr.Details.Code, "spend_limit_reached"):
		apiclient.MarkPermanent(err, llms.ErrQuota)
	case inferredStatus == http.StatusRequestEntityTooLarge:
		apiclient.MarkPermanent(err, llms.ErrContextLength)
	case inferredStatus != http.StatusBadRequest || err.Kind != nil:
	case quotaErrorPattern.MatchString(message):
		apiclient.MarkPermanent(err, llms.ErrQuota)
	case filterErrorPattern.MatchString(message):
		apiclient.MarkPermanent(err, llms.ErrRefused)
	case d.req.Format != nil && (isTooComplex || (formatErrorPattern.MatchString(message) && !strings.Contains(message, "output_config.effort"))):
		apiclient.MarkMethodRejected(err, llms.MethodNative)
	case len(d.req.Tools) > 0 && ((isTooComplex && hasStrictTool) || toolsErrorPattern.MatchString(message)):
		apiclient.MarkMethodRejected(err, llms.MethodFunction)
	case settingErrorPattern.MatchString(message):
		apiclient.MarkPermanent(err, llms.ErrUnsupported)
	}
	return err
}
