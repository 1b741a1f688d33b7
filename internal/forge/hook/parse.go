package hook

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/internal/config"
)

// Delivery is a webhook in the same terms for every host.
type Delivery struct {
	ID string
	// Event is the host's own name for what happened.
	Event string
	// Push is nil for every event but a push or the deletion of a ref.
	Push *Push
}

// Push says that a ref was created, moved or deleted. Where it points is left
// out on purpose: deliveries come late, twice and out of order.
type Push struct {
	Repository string
	// Ref is a full name, such as refs/heads/main.
	Ref string
}

// payload holds the few fields that matter of all three hosts' pushes.
type payload struct {
	Ref        string `json:"ref"`
	RefType    string `json:"ref_type"`
	Repository struct {
		FullName string `json:"full_name"`
	} `json:"repository"`
	Project struct {
		Path string `json:"path_with_namespace"`
	} `json:"project"`
}

type dialect struct {
	eventHeaders, idHeaders, pushEvents []string
}

var dialects = map[config.HostType]dialect{
	config.GitHub: {[]string{"X-GitHub-Event"}, []string{"X-GitHub-Delivery"}, []string{"push"}},
	config.GitLab: {[]string{"X-Gitlab-Event"}, []string{"Idempotency-Key", "X-Gitlab-Event-UUID"}, []string{"Push Hook", "Tag Push Hook"}},
	// Gitea announces a deleted branch with an event of its own.
	config.Gitea: {[]string{"X-Gitea-Event", "X-Forgejo-Event"}, []string{"X-Gitea-Delivery", "X-Forgejo-Delivery"}, []string{"push", "delete"}},
}

const maxName = 1000

// Parse reads a verified delivery. An error means that it is malformed.
func Parse(host config.HostType, header http.Header, body []byte) (Delivery, error) {
	dialect := dialects[host]
	d := Delivery{ID: fmt.Sprintf("%.100s", first(header, dialect.idHeaders...)), Event: first(header, dialect.eventHeaders...)}
	if d.Event == "" {
		return d, fmt.Errorf("the %s header is missing", dialect.eventHeaders[0])
	}
	if !slices.Contains(dialect.pushEvents, d.Event) {
		return d, nil
	}
	// GitHub's default is a form with the JSON in one field. The body decides, not
	// Content-Type, which curl sets to a form's for any data.
	if bytes.HasPrefix(body, []byte("payload=")) {
		form, err := url.ParseQuery(string(body))
		if err != nil {
			return d, fmt.Errorf("the body is not a valid form: %w", err)
		}
		body = []byte(form.Get("payload"))
	}
	var p payload
	if err := json.Unmarshal(body, &p); err != nil {
		return d, fmt.Errorf("the body is not the JSON of a push: %w", err)
	}
	push := Push{Repository: cmp.Or(p.Project.Path, p.Repository.FullName), Ref: p.Ref}
	if prefix := map[string]string{"branch": "refs/heads/", "tag": "refs/tags/"}[p.RefType]; !strings.HasPrefix(p.Ref, "refs/") {
		push.Ref = prefix + p.Ref
	}
	switch {
	case push.Repository == "" || len(push.Repository) > maxName:
		return d, errors.New("the push names no repository")
	case !strings.HasPrefix(push.Ref, "refs/") || len(push.Ref) > maxName:
		return d, errors.New("the push names no ref")
	}
	d.Push = &push
	return d, nil
}
