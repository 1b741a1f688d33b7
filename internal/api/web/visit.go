package web

import (
	"bytes"
	"errors"
	"log/slog"
	"net/http"
	"time"

	"github.com/a-h/templ"

	"github.com/stackrun/stackrun/internal/api/auth"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/internal/terminal"
)

// visit is one request.
type visit struct {
	w   http.ResponseWriter
	r   *http.Request
	api protocol.Client
	now time.Time
	// person is the zero value, and csrf empty, on an open route.
	person auth.Person
	csrf   string
	// freezes head every page of someone who is signed in. They are nil until they have been read.
	freezes []protocol.Freeze
}

func (v *visit) query(name string) string { return v.r.URL.Query().Get(name) }

// secure reports whether the browser speaks HTTPS. Only local mode's does not.
func (v *visit) secure() bool { return v.r.TLS != nil || v.r.URL.Scheme == "https" }

func (v *visit) origin() string {
	if v.secure() {
		return "https://" + v.r.Host
	}
	return "http://" + v.r.Host
}

func (v *visit) redirect(to string) error {
	http.Redirect(v.w, v.r, to, http.StatusSeeOther)
	return nil
}

func (v *visit) show(page templ.Component) error { return v.render(http.StatusOK, page) }

// render sends a page. templ has escaped its markup; what could still mislead are
// control characters, such as those that turn a line's direction around.
func (v *visit) render(status int, page templ.Component) error {
	if v.csrf != "" && v.freezes == nil {
		var err error
		// An error's own page has to be sent even if these cannot be read.
		if v.freezes, err = get[[]protocol.Freeze](v, "/freezes"); err != nil && status == http.StatusOK {
			return err
		}
	}
	var html bytes.Buffer
	if err := page.Render(v.r.Context(), &html); err != nil {
		return err
	}
	v.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	v.w.WriteHeader(status)
	_, _ = v.w.Write([]byte(terminal.Text(html.String())))
	return nil
}

func problem(status int, detail string) error { return &protocol.Error{Status: status, Detail: detail} }

func (v *visit) fail(err error) {
	answer, known := errors.AsType[*protocol.Error](err)
	switch {
	case errors.Is(err, errSignedOut):
		v.sendToSignIn()
		return
	case !known:
		if v.r.Context().Err() == nil {
			slog.ErrorContext(v.r.Context(), "serving a page", "page", v.r.Pattern, "error", err)
		}
		answer = &protocol.Error{Status: http.StatusServiceUnavailable, Detail: "stackrun could not do this just now; try again, and see its own log for the cause"}
	}
	_ = v.render(answer.Status, errorView(v, answer))
}
