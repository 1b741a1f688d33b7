package config

import (
	"fmt"
	"path"
	"regexp"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// Each check returns its argument in normal form, or says what is wrong with it.

var (
	pulumiName  = regexp.MustCompile(`^[A-Za-z0-9_.-]{1,100}$`)
	label       = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_-]{0,39}$`)
	secretName  = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.-]{0,127}$`)
	commitID    = regexp.MustCompile(`^[0-9a-f]{40}$`)
	badRefPart  = regexp.MustCompile(`[\x00-\x20\x7f~^:?*\[\\]|\.\.|@\{|//|^[-/.]|[/.]$`)
	driveLetter = regexp.MustCompile(`^[A-Za-z]:`)
)

func isPulumiName(name string) bool {
	return pulumiName.MatchString(name) && name[0] != '-' && strings.Trim(name, ".") != ""
}

func isSlashedName(name string, mostParts int) bool {
	parts := strings.Split(name, "/")
	for _, part := range parts {
		if !isPulumiName(part) {
			return false
		}
	}
	return len(parts) <= mostParts
}

func checkStackName(name string) (string, error) {
	if !isSlashedName(name, 3) {
		return "", fmt.Errorf("%q is not a Pulumi stack name; write prod, org/prod or org/project/prod with letters, digits, dots, - and _", clip(name))
	}
	return name, nil
}

// PreviewName is what a request's status has in the place of a stack's name.
const PreviewName = "preview"

func checkName(name string) (string, error) {
	if name == PreviewName {
		return "", fmt.Errorf("%q names the status of pull requests; choose another name", name)
	}
	return checkReference(name)
}

func checkReference(name string) (string, error) {
	if !isSlashedName(name, 4) || len(name) > 200 {
		return "", fmt.Errorf("%q cannot name a stack; use up to 200 letters, digits, -, _, . and /", clip(name))
	}
	return name, nil
}

func checkLabel(name string) (string, error) {
	if !label.MatchString(name) {
		return "", fmt.Errorf("%q is not a valid name; use up to 40 letters, digits, - and _", clip(name))
	}
	return name, nil
}

// CheckSecretName checks a name that a person gave to a secret. It allows no
// slash, which keeps those that stackrun makes for itself out of reach. The
// message leaves the name out, in case a value was pasted in its place.
func CheckSecretName(name string) (string, error) {
	if !secretName.MatchString(name) {
		return "", fmt.Errorf("a secret's name is up to 128 letters, digits, -, _ and .; its value is stored with `stackrun secret set NAME`")
	}
	return name, nil
}

func checkBranch(branch string) (string, error) {
	branch = strings.TrimPrefix(branch, "refs/heads/")
	if branch == "" || len(branch) > 255 || badRefPart.MatchString(branch) {
		return "", fmt.Errorf("%q is not a branch name; name one branch, without wildcards", clip(branch))
	}
	return branch, nil
}

func checkTagPattern(pattern string) (string, error) {
	return checkPattern(strings.TrimPrefix(pattern, "refs/tags/"))
}

func checkCommit(commit string) (string, error) {
	commit = strings.ToLower(commit)
	if !commitID.MatchString(commit) {
		return "", fmt.Errorf("commit %q is not a full SHA; write all 40 characters (git rev-parse prints them)", clip(commit))
	}
	return commit, nil
}

func checkPattern(pattern string) (string, error) {
	if pattern == "" || !doublestar.ValidatePattern(pattern) {
		return "", fmt.Errorf("%q is not a valid pattern; close each [ and {", clip(pattern))
	}
	return pattern, nil
}

// Leaves reports whether a clean relative path points outside its root.
func Leaves(clean string) bool {
	return clean == ".." || strings.HasPrefix(clean, "../") || path.IsAbs(clean)
}

func checkDir(dir string) (string, error) {
	clean := path.Clean(strings.ReplaceAll(dir, `\`, "/"))
	if Leaves(clean) || driveLetter.MatchString(clean) {
		return "", fmt.Errorf("dir %q leaves the repository; write a path from its root, such as infra/network", clip(dir))
	}
	return clean, nil
}

func checkPathPattern(pattern string) (string, error) {
	if strings.HasPrefix(pattern, "!") {
		return "", fmt.Errorf("pattern %q starts with !; list what to leave out under ignore instead", clip(pattern))
	}
	// A backslash is a Windows separator far more often than an escape.
	clean := path.Clean(strings.TrimLeft(strings.ReplaceAll(pattern, `\`, "/"), "/"))
	if Leaves(clean) {
		return "", fmt.Errorf("pattern %q leaves the repository; patterns start at its root, not at dir", clip(pattern))
	}
	if clean == "." {
		return "**", nil
	}
	return checkPattern(clean)
}
