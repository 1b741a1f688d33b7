package attempt

import (
	"context"
	"errors"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/redact"
)

func TestTheLogSurvivesFailedUploadsWithoutGaps(t *testing.T) {
	var chunks []string
	down := false
	log := &Log{redactor: redact.New("hunter2"), upload: func(_ context.Context, chunk int, data []byte) error {
		if down {
			return errors.New("down")
		}
		require.Len(t, chunks, chunk)
		require.True(t, utf8.Valid(data), "a chunk ends on a whole character")
		chunks = append(chunks, string(data))
		return nil
	}}
	text := "x" + strings.Repeat("€", logChunk)
	_, _ = log.Write([]byte(text))
	down = true
	require.Error(t, log.flush(t.Context(), logHead))
	log.Say("the password is %s", "hunter2")
	down = false
	log.Close(t.Context())
	require.True(t, strings.Join(chunks, "") == text+"stackrun: the password is [secret]\n")
}

func TestAnEndlessLogKeepsItsBeginningAndItsEnd(t *testing.T) {
	var stored int
	var last string
	var gap bool
	log := &Log{redactor: redact.New(), upload: func(_ context.Context, _ int, data []byte) error {
		stored, last = stored+len(data), string(data)
		gap = gap || strings.Contains(last, "bytes of output are left out here")
		return nil
	}}
	megabyte := []byte(strings.Repeat("x", 1<<20))
	for range 300 {
		_, _ = log.Write(megabyte)
		require.NoError(t, log.flush(t.Context(), logHead))
		require.LessOrEqual(t, log.pending.Cap(), 4*logTail)
	}
	log.Say("the end")
	log.Close(t.Context())
	require.InDelta(t, logHead+logTail, stored, logChunk)
	require.True(t, gap)
	require.True(t, strings.HasSuffix(last, "stackrun: the end\n"))
}
