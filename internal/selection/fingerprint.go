package selection

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/stackrun/stackrun/internal/config"
)

// Fingerprint hashes what a stack's program receives. Equal fingerprints mean
// that a run would do the same. It is kept in parts so that a run can say which
// of them changed.
//
// Fingerprints are stored: a change to how one is computed reruns every stack.
type Fingerprint struct {
	Files  string `json:"files"`
	Config string `json:"config"`
	Env    string `json:"env"`
	// Place covers the state that is written and the profile it is written under.
	Place string `json:"place"`
	// Uses covers the files of the stack's [Uses]. [TakeUses] computes it, and [Take] the
	// other parts. Two of them can be compared only if the same paths had been learned.
	Uses string `json:"uses,omitempty"`
	// Values covers the inputs, which come from outside Git. [DigestInputs] computes it.
	Values string `json:"values,omitempty"`
}

// Changes names what differs from an older fingerprint.
func (f Fingerprint) Changes(older Fingerprint) []string {
	var changes []string
	if f.Files != older.Files || f.Uses != older.Uses {
		changes = append(changes, "watched files")
	}
	if f.Config != older.Config {
		changes = append(changes, "config")
	}
	if f.Values != older.Values {
		changes = append(changes, "inputs")
	}
	if f.Env != older.Env {
		changes = append(changes, "env or setup")
	}
	if f.Place != older.Place {
		changes = append(changes, "backend or profile")
	}
	return changes
}

// Take computes the fingerprint of a target in a tree. It also returns that of its
// code alone: of its files without its own Pulumi.<stack>.yaml.
func Take(t *Tree, p Project, target Target) (f Fingerprint, code string, err error) {
	s := target.Settings
	files, err := watched(t, p, s)
	if err != nil {
		return f, "", err
	}
	f = Fingerprint{
		Files:  digestFiles(p, files),
		Config: digestValues(s.Config),
		Env:    digestValues(s.Env),
		Place:  digest([]byte(string(target.State()) + "|" + s.Profile)),
	}
	if o := s.Options; len(o.Targets)+len(o.Replace) > 0 {
		// Lifting a limit to some resources has to deploy the others.
		f.Config = digest(fmt.Appendf(nil, "%s %q %q %t", f.Config, o.Targets, o.Replace, o.TargetDependents))
	}
	if setup, _ := json.Marshal(s.Setup); string(setup) != "{}" {
		f.Env = digest(append(setup, f.Env...))
	}
	codeFiles := slices.DeleteFunc(files, func(e Entry) bool {
		_, isConfig := stackOfConfigFile(e.Path)
		return isConfig && path.Dir(e.Path) == p.ConfigDir
	})
	if len(codeFiles) == len(files) {
		return f, f.Files, nil
	}
	return f, digestFiles(p, codeFiles), nil
}

func digestFiles(p Project, files []Entry) string {
	h := sha256.New()
	line := fmt.Appendf(nil, "%q\n", p.Dir)
	h.Write(line)
	for _, e := range files {
		// fmt would take most of a large repository's time here.
		line = strconv.AppendUint(line[:0], uint64(e.Mode), 8)
		line = append(append(line, ' '), e.Hash...)
		line = append(append(line, ' '), e.Path...)
		line = append(line, 0)
		h.Write(line)
	}
	return shorten(h.Sum(nil))
}

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return shorten(sum[:])
}

func shorten(sum []byte) string { return hex.EncodeToString(sum[:16]) }

// DigestInputs returns [Fingerprint.Values].
func DigestInputs(values map[string]string) string { return digestValues(values) }

func digestValues[T any](values map[string]T) string {
	if len(values) == 0 {
		return ""
	}
	encoded, _ := json.Marshal(values)
	return digest(encoded)
}

// watchSet collects the files that a stack watches.
type watchSet struct {
	tree   *Tree
	ignore []string
	files  map[string]Entry
}

// watched returns the files that a stack watches, sorted.
func watched(t *Tree, p Project, s config.Stack) ([]Entry, error) {
	w := watchSet{t, s.Ignore, make(map[string]Entry, len(t.under(p.Dir)))}
	own := func(e Entry) bool {
		if name, isConfig := stackOfConfigFile(e.Path); isConfig {
			return name == s.ShortName() && path.Dir(e.Path) == p.ConfigDir
		}
		return !slices.Contains(config.FileNames, e.Path) && e.Path != config.SchemaFile
	}
	for _, dir := range slices.Compact([]string{p.Dir, p.ProgramDir, p.ConfigDir}) {
		if err := w.add(dir, own); err != nil {
			return nil, err
		}
	}
	for _, pattern := range s.Watch {
		base, _ := doublestar.SplitPattern(pattern)
		if err := w.add(base, func(e Entry) bool { return covers(pattern, e.Path) }); err != nil {
			return nil, err
		}
	}
	return w.sorted(), nil
}

func (w watchSet) sorted() []Entry {
	files := make([]Entry, 0, len(w.files))
	for _, name := range slices.Sorted(maps.Keys(w.files)) {
		files = append(files, w.files[name])
	}
	return files
}

// add watches the wanted files under root. A symbolic link is watched together
// with what it points to, since that is what the program reads.
func (w watchSet) add(root string, wanted func(Entry) bool) error {
	for _, e := range w.tree.under(root) {
		if _, seen := w.files[e.Path]; seen || !wanted(e) || w.ignored(e) {
			continue
		}
		w.files[e.Path] = e
		if e.Mode != Symlink {
			continue
		}
		target, err := w.tree.resolve(e.Path)
		if err == nil {
			err = w.add(target, func(Entry) bool { return true })
		}
		if err != nil && !errors.Is(err, errLeaves) {
			return err
		}
	}
	return nil
}

func (w watchSet) ignored(e Entry) bool {
	return slices.ContainsFunc(w.ignore, func(pattern string) bool { return covers(pattern, e.Path) })
}

// covers reports whether a pattern matches a file or a folder above it.
func covers(pattern, file string) bool {
	return doublestar.MatchUnvalidated(pattern, file) || doublestar.MatchUnvalidated(pattern+"/**", file)
}
