package protocol

import "net/url"

// The dashboard's pages that something outside it links to.

// RunPage returns the path of a run's page.
func RunPage(id string) string { return "/runs/" + url.PathEscape(id) }

// CommitPage returns the path of the page that says what has come of a commit.
func CommitPage(repository, commit string) string {
	return "/commit?" + url.Values{"repository": {repository}, "commit": {commit}}.Encode()
}

// LinkPage returns the path at which a sign-in link is redeemed.
func LinkPage(secret string) string { return "/signin/link?code=" + url.QueryEscape(secret) }
