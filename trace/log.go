package trace

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
)

// Log returns an observer that writes a record to logger when each span ends: at level
// Warn if Span.Err is an error other than context.Canceled, and otherwise at Info. Span
// starts are logged at Debug. A nil logger means [slog.Default].
func Log(logger *slog.Logger, opts ...Option) Observer {
	return logObserver{cmp.Or(logger, slog.Default()), newOptions(opts)}
}

type logObserver struct {
	logger *slog.Logger
	options
}

func (l logObserver) Start(ctx context.Context, s *Span) context.Context {
	if l.logger.Enabled(ctx, slog.LevelDebug) {
		l.logger.LogAttrs(ctx, slog.LevelDebug, string(s.Kind)+" started", slog.String("name", s.Name), slog.String("step", s.Path))
	}
	return ctx
}

func (l logObserver) End(ctx context.Context, s *Span) {
	level, outcome := slog.LevelInfo, " done"
	if errors.Is(s.Err, context.Canceled) {
		outcome = " canceled"
	} else if s.Err != nil {
		level, outcome = slog.LevelWarn, " failed"
	}
	if l.logger.Enabled(ctx, level) {
		l.logger.LogAttrs(ctx, level, string(s.Kind)+outcome, l.newNode(s).buildLogAttrs()...)
	}
}

func (n Node) buildLogAttrs() []slog.Attr {
	attrs := []slog.Attr{slog.String("name", n.Name), slog.String("step", n.Path), slog.Duration("duration", n.Duration)}
	addInt := func(key string, v int) {
		if v != 0 {
			attrs = append(attrs, slog.Int(key, v))
		}
	}
	addString := func(key, v string) {
		if v != "" {
			attrs = append(attrs, slog.String(key, v))
		}
	}
	if n.Kind == KindModel {
		addInt("attempt", n.Attempts)
	} else {
		addInt("attempts", n.Attempts)
	}
	addString("provider", n.Provider)
	addString("model", n.Model)
	addString("finish", n.Finish)
	addInt("input_tokens", n.Usage.Input)
	addInt("output_tokens", n.Usage.Output)
	addInt("cached_tokens", n.Usage.Cached)
	addInt("reasoning_tokens", n.Usage.Reasoning)
	if len(n.Repairs) > 0 {
		attrs = append(attrs, slog.Any("repairs", formatRepairs(n.Repairs)))
	}
	addString("error_kind", n.ErrorKind)
	addString("error", n.Error)
	addString("input", n.Input)
	addString("output", n.Output)
	return attrs
}
