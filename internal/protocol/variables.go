package protocol

import (
	"cmp"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/stackrun/stackrun/internal/config"
)

// Variables returns some of the stack's variables as NAME=value, less those whose
// secrets are withheld. A secret that is wanted as a file is written under dir.
func (j Job) Variables(values map[string]config.Value, dir string) (env []string, err error) {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		value := values[name]
		text := cmp.Or(j.Secrets[value.Secret], value.Text)
		if slices.Contains(j.Withheld, value.Secret) {
			continue
		} else if value.AsFile {
			file := filepath.Join(dir, name)
			err, text = errors.Join(err, os.MkdirAll(dir, 0o700), os.WriteFile(file, []byte(text), 0o600)), file
		}
		env = append(env, name+"="+text)
	}
	return env, err
}

// Env returns the variables with which Pulumi works on the stack. Of two entries for
// one name, the later counts.
func (j Job) Env(dir string) ([]string, error) {
	own, err := j.Variables(j.Settings.Env, dir)
	return slices.Concat([]string{config.PassphraseVariable + "=" + j.Passphrase}, own, []string{
		"PULUMI_BACKEND_URL=" + j.Backend, "STACKRUN_RUN=" + j.Run, "STACKRUN_STACK=" + j.Stack, "STACKRUN_COMMIT=" + j.Commit,
		// Where Pulumi.<stack>.yaml is not committed, each checkout would otherwise
		// make a new salt and encrypt the state anew.
		"PULUMI_FALLBACK_TO_STATE_SECRETS_MANAGER=true",
	}), err
}

// FlatLayoutEnv returns the variables without which the last versions of Pulumi that
// know the flat layout refuse it.
func FlatLayoutEnv() []string {
	return []string{"PULUMI_DIY_BACKEND_IGNORE_DEPRECATION_ERROR=true", "PULUMI_DIY_BACKEND_IGNORE_DEPRECATION_WARNING=true"}
}
