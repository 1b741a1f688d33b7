package migrate

import (
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/internal/lifecycle"
)

var (
	portOrColon = regexp.MustCompile(`^([^/:]+):(\d+/|/)?`)
	fullCommit  = regexp.MustCompile(`^[0-9a-fA-F]{40}$`)
)

// noRepository stands for the repository of stacks whose source is not in Git. Any can hold their entries.
const noRepository = "none"

// repositoryName reduces a Git URL to host/path, which has no credential and is
// the same over HTTPS and SSH.
func repositoryName(url string) string {
	if _, rest, found := strings.Cut(url, "://"); found {
		url = rest
	}
	at, query := strings.LastIndex(url, "@"), strings.IndexAny(url, "?#")
	if query >= 0 && query < at {
		// Either side of the @ may be the credential.
		return "unreadable-url"
	}
	if query >= 0 {
		url = url[:query]
	}
	url = portOrColon.ReplaceAllString(url[at+1:], "$1/")
	return strings.TrimSuffix(strings.TrimRight(strings.ToLower(url), "/"), ".git")
}

// referredRepository names the repository of a GitRepository, which it returns if that was given.
func (e *entry) referredRepository(a address) *object {
	o := e.importer.find(a)
	if o == nil {
		e.repository = "gitrepository/" + strings.ToLower(a.space()+"/"+a.name)
		return nil
	}
	e.repository = repositoryName(o.root.get("spec", "url").text())
	return o
}

// checkLogin notes a credential in a Git URL.
func checkLogin(url *value) {
	if credentialShape.MatchString(url.text()) {
		url.note("its credential is not carried: %s", gitLogin)
	}
}

// choose returns the entries of the wanted repositories, and the full names of those.
func choose(entries []*entry, wanted []string) ([]*entry, []string, error) {
	counts := map[string]int{}
	for _, e := range entries {
		counts[e.repository]++
	}
	all := slices.Sorted(maps.Keys(counts))
	var list strings.Builder
	for _, name := range all {
		fmt.Fprintf(&list, "\n  %s: %s", name, lifecycle.Count(counts[name], "stack"))
		if name == noRepository {
			list.WriteString(" whose source is not in Git; add --repository none to one of your imports")
		}
	}
	if len(wanted) == 0 {
		if named := inGit(all); len(named) > 1 {
			return nil, nil, fmt.Errorf("a stackrun.yaml belongs to one repository, and these manifests name %d; choose one with --repository:%s", len(named), &list)
		}
		return entries, inGit(all), nil
	}
	var chosen []string
	for _, want := range wanted {
		want = repositoryName(want)
		matches := []string{want}
		if counts[want] == 0 {
			matches = slices.DeleteFunc(slices.Clone(all), func(name string) bool { return !strings.HasSuffix(name, "/"+want) })
		}
		if len(matches) != 1 {
			return nil, nil, fmt.Errorf("--repository %s matches %d repositories; name one of these:%s", want, len(matches), &list)
		}
		chosen = append(chosen, matches[0])
	}
	slices.Sort(chosen)
	for _, e := range entries {
		if e.repository == noRepository && !slices.Contains(chosen, noRepository) {
			e.object.root.note("left out: its source is not in Git; add --repository none to one of your imports")
		}
	}
	return slices.DeleteFunc(entries, func(e *entry) bool { return !slices.Contains(chosen, e.repository) }), inGit(slices.Compact(chosen)), nil
}

func inGit(repositories []string) []string {
	return slices.DeleteFunc(slices.Clone(repositories), func(name string) bool { return name == noRepository })
}

// setDir joins folders, each from the one before. The peers read /infra as infra.
func (e *entry) setDir(folders ...*value) {
	dir, from := ".", e.spec
	for _, folder := range folders {
		if folder != nil {
			dir, from = path.Join(dir, folder.text()), folder
		}
	}
	e.require(from, "dir", text(dir))
}

// setRef carries a branch, a full ref or a commit.
func (e *entry) setRef(from *value) {
	ref := from.text()
	if tag, isTag := strings.CutPrefix(ref, "refs/tags/"); isTag {
		e.require(from, "tag", text(tag))
	} else if fullCommit.MatchString(ref) {
		e.require(from, "commit", text(ref))
	} else if branch := strings.TrimPrefix(strings.TrimPrefix(ref, "refs/heads/"), "refs/remotes/origin/"); strings.HasPrefix(branch, "refs/") {
		from.fail("is neither a branch nor a tag, and a stack follows no other ref; name one, or see review for a stack for each pull request")
	} else if ref != "" && ref != "HEAD" {
		e.require(from, "branch", text(branch))
	}
}

var versionLike = regexp.MustCompile(`^v?\d+\.\d+\.\d+`)

// setShortRef is setRef for a field in which a bare name may be a tag's.
func (e *entry) setShortRef(from *value) {
	if !versionLike.MatchString(from.text()) {
		e.setRef(from)
		return
	}
	from.note("read as a tag; if it is a branch, change tag to branch")
	e.require(from, "tag", text(from.text()))
}

// withoutRef keeps the default branch from being deployed unseen in a ref's place.
func (e *entry) withoutRef(from *value, why string) {
	from.note("%s; set branch, tag or commit by hand. Until then the entry follows the default branch, with approval: always", why)
	e.settings["approval"] = text("always")
}
