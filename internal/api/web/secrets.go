package web

import (
	"net/http"
	"net/url"

	"github.com/stackrun/stackrun/internal/protocol"
)

func secretsPage(v *visit) error {
	all, err := get[[]protocol.Secret](v, "/secrets")
	if err != nil {
		return err
	}
	shown, p := numbered(v, all, 50)
	return v.show(secretsView(v, shown, p))
}

func removeSecret(v *visit) error {
	name := v.r.PostFormValue("name")
	if v.r.PostFormValue("confirm") != name {
		return problem(http.StatusBadRequest, "that is not the secret's name, so nothing was removed; go back and type "+name)
	}
	if _, err := protocol.Send[protocol.Secret](v.r.Context(), v.api, http.MethodDelete, "/secrets/"+url.PathEscape(name), protocol.None{}); err != nil {
		return err
	}
	return v.redirect("/secrets")
}
