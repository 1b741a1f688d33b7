package config

import (
	"maps"
	"regexp"
	"slices"
	"strings"
)

// A plain value is stored with its stack, and shown to whoever may see that. These rules lean
// towards no, because a wrong yes refuses a file that is fine.
var (
	// credentialFormats give themselves away, whatever their variable is called.
	credentialFormats = regexp.MustCompile(`-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(\s|\\n)+[A-Za-z0-9+/]{20}|AGE-SECRET-KEY-1[A-Z0-9]{50}|` +
		`hooks\.slack\.com/services/\w+/\w+/\w{20}|` +
		`\b(pul-[0-9a-f]{40}|gh[pousr]_[A-Za-z0-9]{36}|github_pat_\w{40}|glpat-[\w-]{20}|xox[abpr]-\d+-[\w-]{20}|npm_[A-Za-z0-9]{36}|[sr]k_live_[A-Za-z0-9]{20})`)
	passwordInURL = regexp.MustCompile(`://[^\s/@:]*:([^\s/@]+)@`)

	passwordName = regexp.MustCompile(`(?i)(password|passwd|passphrase|(^|_)pass|_pwd)$`)
	keyName      = regexp.MustCompile(`(?i)(token|secret|(api|app|access|account|secret|private|encryption|signing)_?key)$`)
	// Web pages carry these tokens, so they are no secrets.
	publicName = regexp.MustCompile(`(?i)public|publishable|client_token`)

	// notItself matches what says where a secret is, or only stands in for one.
	notItself = regexp.MustCompile(`(?i)^(arn:|[$%<{~]|\.*(/[\w.-]+)+$|[\w.-]{1,15}(/[\w.-]{1,15})+$|rds!|[a-z][a-z0-9+.-]*://|projects/|pk[._])|test|example|dummy|fake|local|changeme|placeholder`)
	longWord  = regexp.MustCompile(`[A-Za-z0-9+]{16,}|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)
	letter    = regexp.MustCompile(`[A-Za-z]`)
	// keyID is the variable and value of a KMS key's ID.
	keyID     = regexp.MustCompile(`(?i)(encryption|signing)_?key=([0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|mrk-[0-9a-f]{32})$`)
	awsSecret = regexp.MustCompile(`^[A-Za-z0-9+/]{40}$`)
)

// isCredential reports whether a variable's plain value is a secret, beyond reasonable doubt.
func isCredential(name, text string) bool {
	if url := passwordInURL.FindStringSubmatch(text); credentialFormats.MatchString(text) || (url != nil && isPassword(url[1])) {
		return true
	}
	switch {
	case name == "AWS_SECRET_ACCESS_KEY" && awsSecret.MatchString(text):
		return !strings.Contains(text, "EXAMPLE")
	case publicName.MatchString(name), keyID.MatchString(name + "=" + text):
		return false
	case passwordName.MatchString(name):
		return isPassword(text)
	case keyName.MatchString(name):
		// The name of a secret, which such a variable often holds, is made of short words.
		return !notItself.MatchString(text) && slices.ContainsFunc(longWord.FindAllString(text, -1), mixesLettersAndDigits)
	default:
		return false
	}
}

// isPassword leaves out the words that serve as passwords of throwaway databases.
func isPassword(text string) bool {
	return len(text) > 6 && mixesLettersAndDigits(text) && !notItself.MatchString(text)
}

func mixesLettersAndDigits(text string) bool {
	return letter.MatchString(text) && strings.ContainsAny(text, "0123456789")
}

// PlainCredentials returns the names of the variables whose plain values are secrets. Only
// stored settings can have any, as a file that has one is refused.
func (s Stack) PlainCredentials() (names []string) {
	for _, env := range []map[string]Value{s.Env, s.Setup.InstallEnv} {
		for _, name := range slices.Sorted(maps.Keys(env)) {
			if isCredential(name, env[name].Text) {
				names = append(names, name)
			}
		}
	}
	return names
}
