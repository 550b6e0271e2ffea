package providertest_test

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/catena/catena/llms"
	"github.com/catena/catena/llms/providertest"
)

// A wireRecord is one line of a fictional API's NDJSON response.
type wireRecord struct {
	Text, Error  string
	Fault        providertest.Fault
	FinishReason llms.FinishReason
	Usage        llms.Usage
}

func (record wireRecord) String() string {
	data, _ := json.Marshal(record)
	return string(data) + "\n"
}

// An adapter is a third-party provider for the API that wireRecord describes. defect, if not
// empty, selects a deliberate bug.
type adapter struct{ defect string }

func (a adapter) Generate(ctx context.Context, req *llms.Request, emit func(llms.Delta) error) (*llms.Response, error) {
	if len(req.Tools) > 0 {
		return nil, llms.ErrUnsupported
	}
	conn := llms.ConnectionFrom(ctx)
	url, client := conn.BaseURL+"/unary", conn.HTTPClient
	if emit != nil {
		url = conn.BaseURL + "/stream"
	}
	switch a.defect {
	case "key in the URL":
		url += "?key=" + conn.APIKey
	case "separate HTTP client":
		client = new(http.Client)
	case "goroutine leak":
		go func() { select {} }()
	}
	httpReq, err := http.NewRequestWithContext(ctx, http.MethodPost, url, strings.NewReader(req.String()))
	if err != nil {
		return nil, err
	}
	httpReq.Header.Set("Key", conn.APIKey)
	httpResp, err := client.Do(httpReq)
	if err != nil {
		return nil, err
	}
	defer httpResp.Body.Close()
	return a.readResponse(httpResp, emit)
}

func (a adapter) readResponse(httpResp *http.Response, emit func(llms.Delta) error) (*llms.Response, error) {
	var body bytes.Buffer
	resp, decoder := &llms.Response{Message: llms.Assistant("")}, json.NewDecoder(io.TeeReader(httpResp.Body, &body))
	for {
		var record wireRecord
		err := decoder.Decode(&record)
		_, isSyntaxError := errors.AsType[*json.SyntaxError](err)
		switch {
		case errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
			if a.defect == "EOF as finish reason" {
				resp.Finish = cmp.Or(resp.Finish, llms.FinishStop)
			}
			return resp, nil
		case isSyntaxError:
			return nil, llms.NewAPIError(httpResp.StatusCode, httpResp.Header, "", body.String())
		case err != nil:
			return nil, err
		case record.Error != "":
			return nil, a.newAPIError(httpResp, record)
		case emit != nil:
			if err := emit(llms.Delta{Text: record.Text}); err != nil {
				return nil, err
			}
		}
		resp.Message.Parts[0].Text += record.Text
		resp.Finish, resp.Usage = record.FinishReason, record.Usage
	}
}

func (a adapter) newAPIError(httpResp *http.Response, record wireRecord) error {
	err := llms.NewAPIError(httpResp.StatusCode, httpResp.Header, "", record.Error)
	switch {
	case record.Fault == providertest.Quota && a.defect != "quota as rate limit":
		err.Kind, err.Retryable = llms.ErrQuota, false
	case record.Fault == providertest.ContextLength:
		err.Kind = llms.ErrContextLength
	case record.Fault == providertest.ServerError:
		err.Retryable = true
	}
	return err
}

var statusByFault = map[providertest.Fault]int{providertest.RateLimited: 429, providertest.Quota: 429, providertest.InvalidAPIKey: 401, providertest.ServerError: 500}

const defectEnv = "PROVIDERTEST_DEFECT"

func TestRun_AcceptsConformingAdapter(t *testing.T) {
	providertest.Run(t, providertest.Adapter{
		New: func(opts ...llms.Option) *llms.Model {
			return llms.NewModel("m", adapter{os.Getenv(defectEnv)}, opts...)
		},
		Streams:    func(r *http.Request, _ []byte) bool { return r.URL.Path == "/stream" },
		StreamType: "application/x-ndjson",
		Whole: func(r providertest.Reply) string {
			return wireRecord{Text: strings.Join(r.Text, ""), FinishReason: r.Finish, Usage: r.Usage}.String()
		},
		Stream: func(r providertest.Reply) (events []string, end string) {
			for _, text := range r.Text {
				events = append(events, wireRecord{Text: text}.String())
			}
			return events, wireRecord{FinishReason: r.Finish, Usage: r.Usage, Error: r.Error, Fault: providertest.ServerError}.String()
		},
		Error: func(f providertest.Fault, message string) (int, string) {
			return cmp.Or(statusByFault[f], http.StatusBadRequest), wireRecord{Fault: f, Error: message}.String()
		},
	})
}

func TestRun_DetectsAdapterDefects(t *testing.T) {
	for defect, c := range map[string]struct{ check, expectedOutput string }{
		"EOF as finish reason": {"truncation_at_any_offset", "body truncated at step"},
		"quota as rate limit":  {"exhausted_quota", "--- FAIL: TestRun_AcceptsConformingAdapter/exhausted_quota"},
		"key in the URL":       {"API_key_redaction", "proxies log URLs"},
		"separate HTTP client": {"redirect", "another host received the API key"},
		"goroutine leak":       {"refusal", "unexpected goroutines"},
	} {
		cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=TestRun_AcceptsConformingAdapter/"+c.check)
		cmd.Env = append(os.Environ(), defectEnv+"="+defect)
		out, err := cmd.CombinedOutput()
		assert.Error(t, err, defect)
		assert.Contains(t, string(out), c.expectedOutput, defect)
	}
}
