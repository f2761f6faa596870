package modeltest

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"time"
)

// event is a server-sent event. Chat's have no name.
type event struct {
	name string
	data []byte
}

// typed makes an event that repeats its name in its data, as Responses and Anthropic do.
func typed(name string, fields object) event {
	return event{name, marshal(with(fields, object{"type": name}))}
}

// with returns a copy of fields, with some replaced or added.
func with(fields, changes object) object {
	merged := object{}
	maps.Copy(merged, fields)
	maps.Copy(merged, changes)
	return merged
}

// pieces cuts a text into up to three deltas.
func pieces(text string) (deltas []string) {
	runes := []rune(text)
	for i := range 3 {
		if piece := runes[len(runes)*i/3 : len(runes)*(i+1)/3]; len(piece) > 0 {
			deltas = append(deltas, string(piece))
		}
	}
	return deltas
}

func writeStream(w http.ResponseWriter, r *http.Request, events []event, response Response) {
	w.Header().Set("Content-Type", "text/event-stream; charset=utf-8")
	for i, e := range events {
		if response.BeforeEvent != nil && !response.BeforeEvent(i) || r.Context().Err() != nil {
			return
		}
		if e.name != "" {
			fmt.Fprintf(w, "event: %s\n", e.name)
		}
		fmt.Fprintf(w, "data: %s\n\n", e.data)
		_ = http.NewResponseController(w).Flush()
	}
}

func wait(ctx context.Context, delay time.Duration) {
	if delay > 0 {
		select {
		case <-time.After(delay):
		case <-ctx.Done():
		}
	}
}
