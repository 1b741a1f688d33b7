package redact

import (
	"bytes"
	"io"
)

// Writer masks secrets in a stream, wherever its writes are split. It holds
// back only an end that may be the beginning of a secret. A Writer serves one
// stream and is not safe for concurrent use.
type Writer struct {
	redactor *Redactor
	known
	out  io.Writer
	held []byte
	// secret marks the bytes of held that belong to a secret. Marks rather than
	// replacements let overlapping secrets hide all of each other.
	secret []bool
	// masking is true when the last byte passed on was part of a secret.
	masking bool
}

// Writer returns a stream that writes to out. Call Flush at its end.
func (r *Redactor) Writer(out io.Writer) *Writer {
	return &Writer{redactor: r, out: out}
}

func (w *Writer) Write(p []byte) (int, error) {
	w.known = w.redactor.now()
	w.held = append(w.held, p...)
	w.secret = append(w.secret, make([]bool, len(p))...)
	for _, form := range w.forms {
		w.mark(form)
	}
	return len(p), w.release(w.undecided())
}

// Flush writes what was held back.
func (w *Writer) Flush() error { return w.release(len(w.held)) }

func (w *Writer) mark(form []byte) {
	marked := 0
	for from := 0; ; from++ {
		i := bytes.Index(w.held[from:], form)
		if i < 0 {
			return
		}
		from += i
		for marked = max(marked, from); marked < from+len(form); marked++ {
			w.secret[marked] = true
		}
	}
}

// undecided returns where the longest end that could grow into a secret starts.
func (w *Writer) undecided() int {
	for i := max(0, len(w.held)-w.longest+1); i < len(w.held); i++ {
		end := w.held[i:]
		for _, form := range w.forms {
			if len(form) > len(end) && form[0] == end[0] && bytes.HasPrefix(form, end) {
				return i
			}
		}
	}
	return len(w.held)
}

func (w *Writer) release(n int) error {
	if n == 0 {
		return nil
	}
	text := make([]byte, 0, n)
	for i, b := range w.held[:n] {
		if !w.secret[i] {
			text = append(text, b)
		} else if !w.masking {
			text = append(text, Mask...)
		}
		w.masking = w.secret[i]
	}
	w.held = append(w.held[:0], w.held[n:]...)
	w.secret = append(w.secret[:0], w.secret[n:]...)
	_, err := w.out.Write(text)
	return err
}
