package config

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

var (
	backendSchemes      = []string{"s3", "gs", "azblob", "postgres", "file", "https", "http"}
	credentialParameter = regexp.MustCompile(`(?i)secret|passw|token|access_?-?key|credential|signature|^(sig|key|pwd)$`)
)

// checkBackend refuses what Pulumi could not open, and credentials, which
// would end up in records and logs. No message repeats the URL.
func checkBackend(backend string) (string, error) {
	const remedy = "remove it, revoke it, and pass it under env as {secret: NAME}"
	scheme, rest, _ := strings.Cut(backend, "://")
	if !slices.Contains(backendSchemes, scheme) || rest == "" {
		return "", fmt.Errorf("backend must be a URL such as s3://bucket; Pulumi knows %s", strings.Join(backendSchemes, ", "))
	}
	if scheme == "file" {
		return backend, nil
	}
	address, query, _ := strings.Cut(rest, "?")
	// Looked for before parsing: a secret key with a slash in it is no valid URL.
	if user, _, found := strings.Cut(address, "@"); found && (scheme != "postgres" || strings.Contains(user, ":")) {
		if !strings.Contains(user, "/") || strings.Contains(user, ":") {
			return "", errors.New("backend holds a literal credential before the @; " + remedy)
		}
	}
	parameters, queryErr := url.ParseQuery(query)
	for name, values := range parameters {
		if credentialParameter.MatchString(name) || (name == "endpoint" && strings.Contains(values[0], "@")) {
			return "", fmt.Errorf("backend holds a literal credential in %q; %s", clip(name), remedy)
		}
	}
	if _, err := url.Parse(backend); err != nil || queryErr != nil {
		return "", errors.New("backend is not a valid URL; write one such as s3://bucket?region=eu-central-1")
	}
	return backend, nil
}

// IsServiceBackend reports whether a backend is Pulumi Cloud or a self-hosted
// Pulumi service, the only ones on which stacks belong to organizations.
func IsServiceBackend(backend string) bool {
	return strings.HasPrefix(backend, "https://") || strings.HasPrefix(backend, "http://")
}

// BackendPlace returns a backend without the options that only say how to
// reach it, so that two spellings of one place compare equal.
func BackendPlace(backend string) string {
	place, query, _ := strings.Cut(backend, "?")
	place = strings.TrimRight(place, "/")
	parameters, _ := url.ParseQuery(query)
	for _, name := range []string{"endpoint", "storage_account", "table"} {
		if value := parameters.Get(name); value != "" {
			place += " " + value
		}
	}
	return place
}
