package change

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"regexp"
	"strings"
)

// randomRun finds what may be the end of an auto-name.
var randomRun = regexp.MustCompile(`[0-9a-f]{7,}`)

// Digest identifies a sorted diff, so that two previews can be compared. It covers
// every value but the random part of a new resource's auto-name, which differs in
// each preview, wherever that name appears. [Diff.OptionsDigest] covers the options.
func (d Diff) Digest() string {
	named, longest := map[string]bool{}, 0
	for _, r := range d.Resources {
		if r.Op == Create || r.Op == Replace {
			named[strings.ToLower(r.Name())], longest = true, max(longest, len(r.Name()))
		}
	}
	endsInName := func(text string) bool {
		text = strings.ToLower(strings.TrimRight(text[max(0, len(text)-longest-1):], "-_"))
		for i := range len(text) {
			if named[text[i:]] {
				return true
			}
		}
		return false
	}
	h := sha256.New()
	write := func(properties []Property) {
		for _, p := range properties {
			value := []byte(string(p.New))
			for _, run := range randomRun.FindAllIndex(p.New, -1) {
				for _, length := range []int{8, 7} {
					if start := run[1] - length; start >= run[0] && endsInName(string(p.New[:start])) {
						copy(value[start:], "????????"[:length])
					}
				}
			}
			if p.RealOld != nil {
				p.Old = p.RealOld
			}
			_, _ = fmt.Fprintf(h, "\t%q %s %q %q\n", p.Path, p.Op, p.Old, value)
		}
	}
	for _, r := range d.Resources {
		if r.Op != Options {
			_, _ = fmt.Fprintf(h, "%q %s\n", r.URN, r.Op)
			write(r.Properties)
		}
	}
	_, _ = fmt.Fprintln(h, "outputs")
	write(d.Outputs)
	return hex.EncodeToString(h.Sum(nil))
}

// OptionsDigest identifies the changes to options in a sorted diff, and what options make
// of its deletes.
func (d Diff) OptionsDigest() string {
	h := sha256.New()
	for _, r := range d.Resources {
		if len(r.Options) > 0 || r.Effect() != "" {
			_, _ = fmt.Fprintf(h, "%q %t %q %t\n", r.URN, r.Retained, r.DeletedWith, r.DeleteFirst)
		}
		for _, p := range r.Options {
			_, _ = fmt.Fprintf(h, "\t%q %q %q\n", p.Path, p.Old, p.New)
		}
	}
	return hex.EncodeToString(h.Sum(nil))
}
