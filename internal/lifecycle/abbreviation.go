package lifecycle

import (
	"regexp"
	"strings"

	"github.com/stackrun/stackrun/internal/config"
)

var abbreviation = regexp.MustCompile(`^((sha256:)?[0-9a-fA-F]{4,64}|s3:[\w.+/=-]{4,})$`)

// IsAbbreviation reports whether a text has the form of the start of a commit or an artifact, and is not too short.
func IsAbbreviation(typed string) bool { return abbreviation.MatchString(typed) }

// Abbreviates reports whether a text is the start of a commit. For an artifact, it can be that of
// its ID, of its digest, or of what [Short] shows.
func Abbreviates(typed, commit string) bool {
	a := config.ArtifactOf(commit)
	switch lower := strings.ToLower(typed); {
	case !config.IsArtifactID(commit):
		return strings.HasPrefix(commit, lower)
	case a.InS3():
		// Case counts in the ID of a version.
		return strings.HasPrefix(commit, typed) || strings.HasPrefix("s3:"+a.Version, typed)
	default:
		return strings.HasPrefix(commit, lower) || strings.HasPrefix(a.Digest, lower) || strings.HasPrefix(a.Digest, "sha256:"+lower)
	}
}
