package telemetry

import (
	"context"
	"io"
	"log/slog"
	"regexp"
	"slices"
)

// Options say what a log has besides its lines.
type Options struct {
	// Namespace is that of the metrics. If it is empty, none is published.
	Namespace string
	// IDs are for every line, in a process that serves one attempt.
	IDs IDs
}

// JSON returns a logger for CloudWatch Logs.
func JSON(w io.Writer, options Options) *slog.Logger {
	options.IDs = options.IDs.over(IDs{})
	return slog.New(handler{slog.NewJSONHandler(w, nil), options})
}

// Text returns a logger for a terminal.
func Text(w io.Writer, least slog.Level) *slog.Logger {
	return slog.New(handler{Handler: slog.NewTextHandler(w, &slog.HandlerOptions{Level: least})})
}

type handler struct {
	slog.Handler
	options Options
}

func (h handler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return handler{h.Handler.WithAttrs(attrs), h.options}
}

func (h handler) WithGroup(name string) slog.Handler {
	return handler{h.Handler.WithGroup(name), h.options}
}

// Handle adds the context's IDs, but for those that the line has itself.
func (h handler) Handle(ctx context.Context, record slog.Record) error {
	ids := From(ctx).over(h.options.IDs).attrs()
	var own []slog.Attr
	var metrics []Metric
	for attr := range record.Attrs {
		switch value := attr.Value.Any().(type) {
		case measurement:
			attr.Value = slog.Float64Value(value.amount)
			metrics = append(metrics, value.metric)
		case error:
			attr.Value = slog.StringValue(withoutCredentials(value.Error()))
		}
		own = append(own, attr)
		ids = slices.DeleteFunc(ids, func(id slog.Attr) bool { return id.Key == attr.Key })
	}
	line := slog.NewRecord(record.Time, record.Level, record.Message, record.PC)
	line.AddAttrs(ids...)
	line.AddAttrs(own...)
	if len(metrics) > 0 && h.options.Namespace != "" {
		line.AddAttrs(embed(h.options.Namespace, record.Time, metrics))
	}
	return h.Handler.Handle(ctx, line)
}

var (
	urlUser  = regexp.MustCompile(`(https?://)[^\s/"]+@`)
	urlQuery = regexp.MustCompile(`(https?://[^\s?"]+)\?[^\s"]+`)
)

// withoutCredentials cuts from the URLs in an error what may open them. HTTP clients
// name the whole URL of a request that failed, with its signature.
func withoutCredentials(text string) string {
	return urlQuery.ReplaceAllString(urlUser.ReplaceAllString(text, "$1"), "$1")
}
