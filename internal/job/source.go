package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/stackrun/stackrun/internal/cache"
	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/gitrepo/checkout"
	"github.com/stackrun/stackrun/internal/lifecycle"
)

func (r *runner) checkoutDir() string { return filepath.Join(r.dir, "repository") }
func (r *runner) projectDir() string  { return filepath.Join(r.checkoutDir(), r.job.Dir) }

// persist tries a checkout a few times: a Git host's hiccup should not cost a run that
// then waits for a person.
func (r *runner) persist(ctx context.Context, dir string, fetch func() error) error {
	for try := 1; ; try++ {
		err := fetch()
		if _, conflict := errors.AsType[*checkout.Conflict](err); err == nil || conflict || checkout.Gone(err) || try == 3 ||
			!pause(ctx, time.Duration(try)*time.Second) || os.RemoveAll(dir) != nil {
			return err
		}
	}
}

// checkOut puts the code that the run is of into the work folder, which is empty
// unless the task is warm.
func (r *runner) checkOut(ctx context.Context) error {
	job, dir := r.job, r.checkoutDir()
	r.warm = r.warm && exists(dir, ".git")
	if !r.warm {
		if err := cache.Remove(r.dir); err != nil {
			return fmt.Errorf("clearing the work folder: %w", err)
		}
	}
	if err := os.MkdirAll(r.dir, 0o700); err != nil {
		return fmt.Errorf("making the work folder: %w", err)
	}
	r.guess()
	if job.WithoutCode {
		r.log.say("The last try failed, so this one destroys the stack from its state alone.")
		return r.emptyProject()
	}
	return r.checkOutCode(ctx)
}

func (r *runner) checkOutCode(ctx context.Context) error {
	job, dir := r.job, r.checkoutDir()
	if err := r.fetch(ctx); err != nil || r.job.WithoutCode {
		return err
	}
	if job.KeepWarm > 0 {
		// Without one, the next attempt starts cold.
		r.snapshot, _ = checkout.Snap(dir)
	}
	if job.Merge != nil && job.Merge.Template != "" {
		return r.copyTemplate()
	}
	return nil
}

// fetch checks out the job's commit, or its merge.
func (r *runner) fetch(ctx context.Context) error {
	job, env, dir := r.job, inherited(os.Environ()), r.checkoutDir()
	what := lifecycle.Short(job.Commit)
	switch {
	case job.Merge != nil && job.Merge.SettingsOnly:
		what, job.Commit, job.Merge = lifecycle.Short(job.Merge.Base), job.Merge.Base, nil
	case job.Merge != nil:
		what += " merged into " + lifecycle.Short(job.Merge.Base)
	}
	r.step(ctx, lifecycle.PhaseCheckout, "checking out %s", what)
	wanted := checkout.Merge{Head: job.Commit, HeadRef: job.Ref}
	if m := job.Merge; m != nil {
		wanted = checkout.Merge{Base: m.Base, BaseRef: job.Ref, Fork: m.Fork, Head: job.Commit, HeadRef: m.Ref}
	}
	fetch := r.withSubmodules(ctx, env, func() error { return r.fetchCode(ctx, env, wanted) })
	var err error
	if !r.updateInPlace(fetch) {
		err = r.persist(ctx, dir, fetch)
	}
	switch conflict, isConflict := errors.AsType[*checkout.Conflict](err); {
	case checkout.Gone(err) && len(job.Substitutes) > 0:
		return err
	case err != nil && r.tearsDown() && ctx.Err() == nil:
		r.log.say("The commit cannot be had, so the stack is destroyed from its state alone: %v", err)
		return r.emptyProject()
	case isConflict:
		return stopped("the request conflicts with %s in %s; merge or rebase, and push", strings.TrimPrefix(job.Ref, "refs/heads/"), conflict)
	case err != nil:
		return fmt.Errorf("checking out %s: %w", what, err)
	}
	if subject, author, err := checkout.Describe(ctx, dir, env, job.Commit); err == nil {
		r.commit = &lifecycle.CommitInfo{Subject: lifecycle.Clip(r.redactor.String(subject), 300), Author: lifecycle.Clip(r.redactor.String(author), 200)}
	}
	return nil
}

// updateInPlace tries the checkout that a warm task has kept, and removes it if that fails.
func (r *runner) updateInPlace(fetch func() error) bool {
	if !r.warm {
		return false
	}
	err := fetch()
	if err != nil {
		r.log.say("The checkout that the task has kept cannot be updated, so it is made anew: %v", errors.Join(err, cache.Remove(r.checkoutDir())))
	}
	return err == nil
}

func (r *runner) tearsDown() bool {
	return r.job.Purpose == lifecycle.Removal || r.job.Purpose == lifecycle.Expiry
}

// emptyProject writes a project with no program. A destroy needs only the state, and what
// has to go must not stay because its branch went first.
func (r *runner) emptyProject() error {
	r.job.Options.RunProgram, r.job.WithoutCode = false, true
	return errors.Join(os.RemoveAll(r.checkoutDir()), os.MkdirAll(r.projectDir(), 0o700),
		os.WriteFile(filepath.Join(r.projectDir(), config.ProjectFileNames[0]), config.EmptyProject(r.job.Project), 0o600))
}

// readConfig returns a stack's Pulumi.<stack>.yaml with its path in the repository,
// or nothing.
func (r *runner) readConfig(stack string) (file string, data []byte) {
	for _, extension := range []string{".yaml", ".yml"} {
		file = filepath.Join(r.job.ConfigDir, "Pulumi."+stack+extension)
		if data, err := os.ReadFile(filepath.Join(r.checkoutDir(), file)); err == nil {
			return file, data
		}
	}
	return "", nil
}

// configFile returns the full path of the stack's own config file, whether or not it exists.
// Pulumi gives a new one the extension of the project's file.
func (r *runner) configFile() string {
	stack, extension := r.job.Settings.ShortName(), ".yaml"
	if !exists(r.projectDir(), "Pulumi.yaml") && exists(r.projectDir(), "Pulumi.yml") {
		extension = ".yml"
	}
	file, _ := r.readConfig(stack)
	return filepath.Join(r.checkoutDir(), cmp.Or(file, filepath.Join(r.job.ConfigDir, "Pulumi."+stack+extension)))
}

// copyTemplate gives a review stack its template's config file.
func (r *runner) copyTemplate() error {
	file, data := r.readConfig(r.job.Merge.Template)
	if file == "" {
		return nil
	}
	data, dropped, err := config.WithoutSecrets(file, data)
	if err != nil {
		return err
	}
	if len(dropped) > 0 {
		r.warn("a review stack cannot read the encrypted values in %s, and goes without %s; set them in stackrun.yaml as secrets that its profile shares",
			file, strings.Join(dropped, ", "))
	}
	name := "Pulumi." + r.job.Settings.ShortName() + filepath.Ext(file)
	return os.WriteFile(filepath.Join(r.checkoutDir(), r.job.ConfigDir, name), data, 0o600)
}

// mountFiles writes the secrets that the stack wants as files. No link in the checkout
// can lead one out of it.
func (r *runner) mountFiles() error {
	root, err := os.OpenRoot(r.checkoutDir())
	if err != nil {
		return err
	}
	defer root.Close()
	for file, secret := range r.setup().Files {
		if value, given := r.job.Secrets[secret]; given {
			path := filepath.Join(r.job.Dir, file)
			if err := errors.Join(root.MkdirAll(filepath.Dir(path), 0o700), root.WriteFile(path, []byte(value), 0o600)); err != nil {
				return stopped("the file %s cannot be written; keep it inside the repository: %v", file, err)
			}
		}
	}
	return nil
}

// addEnvironments adds the stack's ESC environments to its config file.
func (r *runner) addEnvironments() error {
	names, stack := r.setup().Environments, r.job.Settings.ShortName()
	if len(names) == 0 {
		return nil
	}
	_, data := r.readConfig(stack)
	file := r.configFile()
	data, err := config.WithEnvironments(filepath.Base(file), data, names)
	if err != nil {
		return err
	}
	return errors.Join(os.MkdirAll(filepath.Dir(file), 0o700), os.WriteFile(file, data, 0o600))
}
