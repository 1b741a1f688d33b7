package api

import (
	"context"
	"errors"
	"fmt"

	"github.com/stackrun/stackrun/internal/objects"
	"github.com/stackrun/stackrun/internal/protocol"
)

// A page ends at either of these, which keeps it within a function's response
// limit even if every byte has to be escaped.
const (
	pageBytes  = 512 << 10
	pageChunks = 50
)

type logQuery struct {
	Run    string `path:"run" maxLength:"100"`
	Cursor string `query:"cursor" pattern:"^[0-9]{1,6}\\.[0-9]{1,6}$" doc:"From the previous page."`
}

// readLog reads the attempts' chunks in order. The run is read first: an attempt
// that was over by then has stored all that it ever will.
func (s *Server) readLog(ctx context.Context, in *logQuery) (protocol.LogPage, error) {
	run, err := s.run(ctx, in.Run)
	if err != nil {
		return protocol.LogPage{}, err
	}
	var number, chunk, chunks int
	_, _ = fmt.Sscanf(in.Cursor, "%d.%d", &number, &chunk)
	var text []byte
	page := func(more, done bool) (protocol.LogPage, error) {
		return protocol.LogPage{Text: string(text), Cursor: fmt.Sprintf("%d.%d", number, chunk), More: more, Done: done}, nil
	}
	for _, attempt := range run.Attempts {
		if attempt.Number < number || attempt.Claimed.IsZero() {
			continue
		}
		if attempt.Number > number {
			number, chunk = attempt.Number, 0
		}
		for ; ; chunk, chunks = chunk+1, chunks+1 {
			if len(text) >= pageBytes || chunks == pageChunks {
				return page(true, false)
			}
			data, err := s.Artifacts.Get(ctx, objects.LogKey(attempt.ID, chunk))
			if errors.Is(err, objects.ErrNotFound) {
				break
			} else if err != nil {
				return protocol.LogPage{}, err
			}
			text = append(text, data...)
		}
	}
	return page(false, run.State.Final() || run.NeedsPerson())
}
