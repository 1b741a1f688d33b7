package job

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/selection"
)

// access is a file of the checkout that was opened, or a folder that was listed.
type access struct {
	name   string
	listed bool
}

// reading is an attempt's record of the repository's files that its processes open.
type reading struct {
	// files is nil while nothing is recorded, and watcher if err says why it cannot be.
	files   *tracked
	watcher *watcher
	err     error
	// own are the folders that the stack watches in any case.
	own []string
	// working is true while hooks or the program run, as opposed to the runner itself and
	// the install. work and setup hold what each has read.
	working     bool
	work, setup map[access]bool
}

// watchReads begins to record, once a checkout is complete. If it is called again for
// another, it starts anew.
func (r *runner) watchReads() {
	if r.reads.watcher != nil {
		r.reads.watcher.close()
	}
	r.reads = reading{}
	job, dir := r.job, r.checkoutDir()
	if job.Merge != nil || job.WithoutCode || (job.Operation != lifecycle.Up && job.Operation != lifecycle.Preview) {
		return
	}
	r.reads = reading{files: &tracked{}, own: r.ownFolders(), work: map[access]bool{}, setup: map[access]bool{}}
	if slices.Contains(r.reads.own, ".") {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	settle, err := quietGit(dir)
	if err == nil {
		err = r.reads.files.load(ctx, dir)
	}
	if err == nil {
		r.reads.watcher, err = watch(dir, slices.DeleteFunc(slices.Collect(maps.Keys(r.reads.files.dirs)), r.reads.isOwn), settle)
	}
	r.reads.err = err
}

// ownFolders returns the project's folder, that of its config and that of its program.
func (r *runner) ownFolders() []string {
	own := []string{r.job.Dir, r.job.ConfigDir}
	program, inside := resolveIn(r.checkoutDir(), path.Join(r.job.Dir, r.readProject().Main))
	if info, err := os.Stat(filepath.Join(r.checkoutDir(), program)); err == nil && !info.IsDir() {
		program = path.Dir(program)
	}
	if inside {
		own = append(own, program)
	}
	return own
}

func (rec *reading) isOwn(name string) bool {
	return slices.ContainsFunc(rec.own, func(dir string) bool { return isUnder(dir, name) })
}

// enter says that what is read from now on belongs to a phase.
func (rec *reading) enter(phase lifecycle.Phase) {
	if rec.watcher == nil {
		return
	}
	seen, err := rec.watcher.take()
	if rec.working {
		maps.Copy(rec.work, seen)
	} else {
		maps.Copy(rec.setup, seen)
	}
	rec.err = err
	rec.working = phase == lifecycle.PhaseHooks || phase == lifecycle.PhasePlan || phase == lifecycle.PhaseApply
}

// reportReads stops recording, and puts what was read into the result. failure is what
// ended the attempt, if anything did.
func (r *runner) reportReads(failure error) {
	rec := &r.reads
	if rec.files == nil {
		return
	}
	rec.enter(lifecycle.PhaseFinish)
	if rec.watcher != nil {
		rec.watcher.close()
	}
	read := rec.files.judge(r.checkoutDir(), rec.own, rec.work, rec.setup)
	if failure != nil {
		read = append(read, missingPaths(r.checkoutDir(), r.job.Dir, r.redactor.String(failure.Error()))...)
	}
	known := selection.Paths{}
	for _, p := range r.job.Learned {
		known[p] = true
	}
	read = slices.DeleteFunc(read, func(p selection.Path) bool { return known.Covers(p) || r.isSettled(p) })
	opened := lifecycle.Opened{Read: selection.Collapse(read), Recording: lifecycle.RecordingWhole}
	switch {
	case errors.Is(rec.err, errors.ErrUnsupported):
		opened.Recording, opened.Unread = lifecycle.RecordingUnsupported, rec.err.Error()
	case rec.err != nil:
		opened.Recording, opened.Unread = lifecycle.RecordingBroken, lifecycle.Clip(r.redactor.String(rec.err.Error()), 300)
		r.warn("not all that the run read of the repository was recorded, so the stack watches all of it until a deploy's record is whole: %s", opened.Unread)
	}
	r.result.Opened, r.reads = opened, reading{}
}

// listedPartly reports whether the run has so far listed a folder of which its checkout lacks a file.
func (r *runner) listedPartly() bool {
	rec := &r.reads
	if rec.watcher == nil {
		return false
	}
	rec.enter(lifecycle.PhasePlan)
	read := rec.files.judge(r.checkoutDir(), rec.own, rec.work, rec.setup)
	return slices.ContainsFunc(read, func(p selection.Path) bool { return p.IsListing() && !rec.files.allPresent(r.checkoutDir(), p.Name()) })
}

// isSettled reports whether there is nothing to learn about a path: the stack watches or
// ignores it already, or it is a policy pack's, which changes nothing that is deployed.
func (r *runner) isSettled(p selection.Path) bool {
	name, settings := p.Name(), r.job.Settings
	if r.reads.isOwn(name) || selection.IsSettings(name) {
		return true
	}
	for _, pack := range r.job.Policy.Packs {
		if dir := path.Clean(pack.Path); pack.Repository == "" && dir != "." && isUnder(dir, name) {
			return true
		}
	}
	if p.IsListing() || p.IsWhole() {
		// Only a pattern that takes whatever may come to be in the folder will do.
		name = path.Join(name, "\x00", "\x00")
	}
	return slices.ContainsFunc(slices.Concat(settings.Watch, settings.Ignore, r.job.Derived), func(pattern string) bool { return selection.Covers(pattern, name) })
}

// watches returns a test of whether the stack is known to use a file of the repository.
func (r *runner) watches() func(file string) bool {
	own, patterns, learned := r.ownFolders(), slices.Concat(r.job.Settings.Watch, r.job.Derived), selection.Paths{}
	for _, p := range r.job.Learned {
		learned[p] = true
	}
	return func(file string) bool {
		return slices.ContainsFunc(own, func(dir string) bool { return isUnder(dir, file) }) || learned.Covers(selection.Path(file)) ||
			slices.ContainsFunc(patterns, func(pattern string) bool { return selection.Covers(pattern, file) })
	}
}

// usedPaths returns what the stack is known to use besides its own folders and watch.
func (r *runner) usedPaths() (paths, globs []string) {
	if r.job.Blind {
		return []string{"."}, nil
	}
	for _, p := range r.job.Learned {
		paths = append(paths, p.Name())
	}
	return paths, r.job.Derived
}

// quietGit keeps `git status`, which Pulumi runs for each operation, from reading the whole
// checkout. It would list every folder for untracked files, and open every file that is no
// older than the index. The function that it returns sees to the latter for a new index.
func quietGit(dir string) (settle func(), err error) {
	settings, err := os.OpenFile(filepath.Join(dir, ".git", "config"), os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return nil, err
	}
	_, err = fmt.Fprint(settings, "[status]\n\tshowUntrackedFiles = no\n[diff]\n\tignoreSubmodules = dirty\n")
	// Git goes by whole seconds.
	index, later := filepath.Join(dir, ".git", "index"), time.Now().Truncate(time.Second).Add(time.Second)
	settle = func() {
		if info, err := os.Stat(index); err == nil && info.ModTime().Before(later) {
			_ = os.Chtimes(index, later, later)
		}
	}
	settle()
	return settle, errors.Join(err, settings.Close())
}

var pathInText = regexp.MustCompile(`(?:\.\.?)?(?:/[\w.@+-]+)+`)

// missingPaths returns the files of the repository that an error says are not there. No
// event tells of those, and adding one has to run the stack again.
func missingPaths(root, project, message string) (paths []selection.Path) {
	const most = 10
	for line := range strings.Lines(message) {
		if !lacksFile.MatchString(line) {
			continue
		}
		for _, word := range pathInText.FindAllString(line, most) {
			if strings.HasPrefix(word, ".") {
				word = path.Join(root, project, word)
			}
			name, inside := strings.CutPrefix(path.Clean(word), root+"/")
			switch {
			case !inside || exists(root, name) || strings.Contains("/"+name, "/node_modules"):
			case path.Ext(name) != "":
				paths = append(paths, selection.Path(name))
			case path.Dir(name) == ".":
				paths = append(paths, selection.Whole(name))
			default:
				// An import leaves out the extension.
				paths = append(paths, selection.Listing(path.Dir(name)))
			}
		}
	}
	return paths[:min(len(paths), most)]
}
