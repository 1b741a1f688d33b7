package api

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/objects"
	"github.com/stackrun/stackrun/internal/protocol"
)

// A page ends at either of these, which keeps it within a function's response
// limit even if every byte has to be escaped.
const (
	pageBytes  = 512 << 10
	pageChunks = 50
	// A page that is read backwards is for a person, who wants little more than the end.
	backBytes  = 128 << 10
	backChunks = 200
)

type logQuery struct {
	Run    string `path:"run" maxLength:"100" doc:"A run's ID."`
	Cursor string `query:"cursor" pattern:"^[0-9]{1,6}\\.[0-9]{1,6}$" doc:"From the previous page."`
	Before string `query:"before" pattern:"^(end|[0-9]{1,6}\\.[0-9]{1,6})$" doc:"Read backwards: the page that ends at \"end\", or at another page's earlier."`
}

// readLog reads the attempts' chunks in order. The run is read first: an attempt
// that was over by then has stored all that it ever will.
func (s *Server) readLog(ctx context.Context, in *logQuery) (protocol.LogPage, error) {
	run, err := s.run(ctx, in.Run)
	if err != nil {
		return protocol.LogPage{}, err
	}
	if in.Before != "" {
		return s.readBack(ctx, run, in.Before)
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
	return page(false, quiet(run))
}

func quiet(run *lifecycle.Run) bool { return run.State.Final() || run.NeedsPerson() }

// logChunk is a piece of a run's log.
type logChunk struct {
	attempt, number int
	size            int64
}

// readBack lists the chunks, and reads only those of one page.
func (s *Server) readBack(ctx context.Context, run *lifecycle.Run, before string) (protocol.LogPage, error) {
	end := logChunk{attempt: math.MaxInt}
	_, _ = fmt.Sscanf(before, "%d.%d", &end.attempt, &end.number)
	var chunks []logChunk
	page := protocol.LogPage{Cursor: "0.0"}
	for _, attempt := range run.Attempts {
		if attempt.Claimed.IsZero() {
			continue
		}
		sizes, err := s.Artifacts.LogSizes(ctx, attempt.ID)
		if err != nil {
			return page, err
		}
		for number, size := range sizes {
			page.More = attempt.Number > end.attempt || (attempt.Number == end.attempt && number >= end.number)
			if !page.More {
				chunks = append(chunks, logChunk{attempt.Number, number, size})
				page.Cursor, page.Skipped = fmt.Sprintf("%d.%d", attempt.Number, number+1), page.Skipped+size
			}
		}
	}
	first := len(chunks)
	for size := int64(0); first > 0 && size < backBytes && len(chunks)-first < backChunks; {
		first--
		size, page.Skipped = size+chunks[first].size, page.Skipped-chunks[first].size
	}
	chunks = chunks[first:]
	if first > 0 {
		page.Earlier = fmt.Sprintf("%d.%d", chunks[0].attempt, chunks[0].number)
	}
	parts := make([][]byte, len(chunks))
	err := s.Store.Each(len(chunks), func(i int) (err error) {
		parts[i], err = s.Artifacts.Get(ctx, objects.LogKey(lifecycle.AttemptID(run.ID, chunks[i].attempt), chunks[i].number))
		return err
	})
	page.Text, page.Done = string(slices.Concat(parts...)), !page.More && quiet(run)
	return page, err
}
