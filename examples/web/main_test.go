package main

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/catena/catena/llms"
	"github.com/catena/catena/llms/llmtest"
)

const storyJSON = `{"title":"The lamp","paragraphs":["It was dark.","Then it was not."]}`

// serveRequest sends a request with method, url, body and the page's headers to newHandler(model), in memory.
func serveRequest(model llms.LLM, method, url, body string) *httptest.ResponseRecorder {
	req := httptest.NewRequest(method, url, strings.NewReader(body))
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Accept", "text/event-stream")
	resp := httptest.NewRecorder()
	newHandler(model).ServeHTTP(resp, req)
	return resp
}

func TestHandler_StreamsPatches(t *testing.T) {
	model := llmtest.Reply(storyJSON)
	events := serveRequest(model, "POST", "http://127.0.0.1:8080/stories", `{"subject": "a lighthouse"}`).Body.String()
	assert.Greater(t, strings.Count(events, "event: patch\n"), 3)
	assert.Contains(t, events, "event: done\ndata: {\"value\":"+storyJSON+"}\n\n")
	assert.Contains(t, model.Requests()[0].String(), "about a lighthouse.")
}

func TestHandler_RejectsInvalidRequestsWithoutModelCall(t *testing.T) {
	model := llmtest.Reply(storyJSON)
	assert.Equal(t, http.StatusBadRequest, serveRequest(model, "POST", "http://localhost/stories", `{"subject": ""}`).Code)
	assert.Equal(t, http.StatusNotFound, serveRequest(model, "POST", "http://other.test/stories", `{"subject": "a"}`).Code)
	assert.Empty(t, model.Requests())
}

func TestHandler_ServesAssetsWithoutHTMLInjection(t *testing.T) {
	for path, expected := range map[string]string{"/": "default-src 'self'", "/app.js": "textContent", "/style.css": "article"} {
		body := serveRequest(llmtest.Reply(storyJSON), "GET", "http://localhost:8080"+path, "").Body.String()
		assert.Contains(t, body, expected)
		assert.NotRegexp(t, `innerHTML|outerHTML|insertAdjacentHTML|document\.write`, body)
	}
}
