// Package oteltrace exports the steps, model calls and tool calls of a run to
// OpenTelemetry:
//
//	ctx = trace.With(ctx, oteltrace.New(provider))
//
// Spans follow version 1.41.0 of the GenAI semantic conventions, with three deviations:
// each attempt of a model call is a separate span, gen_ai.provider.name is set only when
// the span ends, and a recorded prompt is one message that contains all turns.
package oteltrace

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"
	api "go.opentelemetry.io/otel/trace"

	"github.com/catena/catena/trace"
	"github.com/catena/catena/trace/internal/steppath"
)

// Attributes that the semantic conventions do not define.
const (
	stepKey     = attribute.Key("catena.step")
	attemptKey  = attribute.Key("catena.attempt")
	attemptsKey = attribute.Key("catena.attempts")
	repairsKey  = attribute.Key("catena.repairs")
)

// An Option configures [New].
type Option func(*observer)

// WithContent enables recording of prompts, responses, tool arguments and tool results,
// and of error messages, which may quote the same content.
func WithContent() Option { return func(o *observer) { o.includeContent = true } }

// New returns an observer that creates spans with provider, or with the global provider
// if provider is nil. Each span is a child of the OpenTelemetry span in the context.
func New(provider api.TracerProvider, opts ...Option) trace.Observer {
	if provider == nil {
		provider = otel.GetTracerProvider()
	}
	o := &observer{tracer: provider.Tracer("github.com/catena/catena/trace/oteltrace", api.WithSchemaURL(semconv.SchemaURL))}
	for _, opt := range opts {
		opt(o)
	}
	return o
}

type observer struct {
	tracer         api.Tracer
	includeContent bool
}

// A spanKey is the context key of one observer's span. api.SpanFromContext is
// insufficient, because it returns the span of the last observer that started a span.
type spanKey struct{ observer *observer }

func (o *observer) Start(ctx context.Context, s *trace.Span) context.Context {
	name, kind, attrs := steppath.NormalizeIndexes(s.Name), api.SpanKindInternal, []attribute.KeyValue{newStringAttribute(stepKey, s.Path)}
	switch s.Kind {
	case trace.KindModel:
		name, kind = "chat "+s.Name, api.SpanKindClient
		attrs = append(attrs, semconv.GenAIOperationNameChat, newStringAttribute(semconv.GenAIRequestModelKey, s.Name))
	case trace.KindTool:
		name = "execute_tool " + s.Name
		attrs = append(attrs, semconv.GenAIOperationNameExecuteTool, newStringAttribute(semconv.GenAIToolNameKey, s.Name), semconv.GenAIToolType("function"))
	}
	ctx, span := o.tracer.Start(ctx, sanitizeUTF8(name), api.WithSpanKind(kind), api.WithTimestamp(s.Start), api.WithAttributes(attrs...))
	return context.WithValue(ctx, spanKey{o}, span)
}

func (o *observer) End(ctx context.Context, s *trace.Span) {
	span := ctx.Value(spanKey{o}).(api.Span)
	defer span.End(api.WithTimestamp(s.Start.Add(s.Duration)))
	if !span.IsRecording() {
		return
	}
	if s.Kind == trace.KindModel {
		span.SetAttributes(buildCallAttributes(s)...)
	} else if s.Attempts > 0 {
		span.SetAttributes(attemptsKey.Int(s.Attempts))
	}
	if len(s.Repairs) > 0 {
		span.SetAttributes(repairsKey.StringSlice(listRepairKinds(s.Repairs)))
	}
	if o.includeContent && s.Content != nil {
		span.SetAttributes(buildContentAttributes(s)...)
	}
	if s.Err != nil {
		description := trace.ErrorKind(s.Err)
		span.SetAttributes(semconv.ErrorTypeKey.String(description))
		if o.includeContent {
			description = sanitizeUTF8(s.Err.Error())
		}
		span.SetStatus(codes.Error, description)
	}
}

// providerNames and finishReasons map Catena's names to the names in the semantic conventions, where they differ.
var (
	providerNames = map[string]string{"palm": "gcp.gemini", "gemini": "gcp.gemini", "": "unknown"}
	finishReasons = map[string]string{"tool_calls": "tool_call", "refused": "content_filter", "": "error"}
)

func buildCallAttributes(s *trace.Span) []attribute.KeyValue {
	attrs := []attribute.KeyValue{newStringAttribute(semconv.GenAIProviderNameKey, cmp.Or(providerNames[s.Provider], s.Provider)), attemptKey.Int(s.Attempts)}
	if s.Model != "" {
		attrs = append(attrs, newStringAttribute(semconv.GenAIResponseModelKey, s.Model))
	}
	if s.Finish != "" {
		attrs = append(attrs, semconv.GenAIResponseFinishReasons(getFinishReason(s)))
	}
	for _, tokenCountAttr := range []attribute.KeyValue{
		semconv.GenAIUsageInputTokens(s.Usage.Input),
		semconv.GenAIUsageOutputTokens(s.Usage.Output),
		semconv.GenAIUsageCacheReadInputTokens(s.Usage.Cached),
		semconv.GenAIUsageReasoningOutputTokens(s.Usage.Reasoning),
	} {
		if tokenCountAttr.Value.AsInt64() > 0 { // 0 may mean that the provider did not report the count
			attrs = append(attrs, tokenCountAttr)
		}
	}
	return attrs
}

func getFinishReason(s *trace.Span) string {
	return sanitizeUTF8(cmp.Or(finishReasons[s.Finish], s.Finish))
}

func buildContentAttributes(s *trace.Span) []attribute.KeyValue {
	in, out := s.Content()
	if s.Kind == trace.KindTool {
		attrs := []attribute.KeyValue{newStringAttribute(semconv.GenAIToolCallArgumentsKey, in)}
		if s.Err == nil {
			attrs = append(attrs, newStringAttribute(semconv.GenAIToolCallResultKey, out))
		}
		return attrs
	}
	attrs := []attribute.KeyValue{semconv.GenAIInputMessagesKey.String(encodeMessageList("user", in, ""))}
	if out != "" {
		attrs = append(attrs, semconv.GenAIOutputMessagesKey.String(encodeMessageList("assistant", out, getFinishReason(s))))
	}
	return attrs
}

// encodeMessageList returns a semantic-conventions JSON array of one message with role, content and finishReason.
func encodeMessageList(role, content, finishReason string) string {
	type part struct {
		Type    string `json:"type"`
		Content string `json:"content"`
	}
	type message struct {
		Role         string `json:"role"`
		Parts        []part `json:"parts"`
		FinishReason string `json:"finish_reason,omitzero"`
	}
	messagesJSON, _ := json.Marshal([]message{{role, []part{{"text", content}}, finishReason}}) // marshaling strings cannot fail
	return string(messagesJSON)
}

// listRepairKinds returns the distinct Kind values in repairs. Each Path is omitted,
// because a path contains keys from the model's output.
func listRepairKinds(repairs []trace.Repair) []string {
	var kinds []string
	for _, r := range repairs {
		if !slices.Contains(kinds, r.Kind) {
			kinds = append(kinds, r.Kind)
		}
	}
	return kinds
}

func newStringAttribute(key attribute.Key, s string) attribute.KeyValue {
	return key.String(sanitizeUTF8(s))
}

// sanitizeUTF8 replaces invalid UTF-8 in s with U+FFFD, because OTLP would reject the entire batch.
func sanitizeUTF8(s string) string { return strings.ToValidUTF8(s, "\uFFFD") }
