package stack

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/standin"
)

// Configure sets the stack's config. A secret that is withheld gets a stand-in, as a
// program that lacks a value would not get far enough to show anything.
func (s *Stack) Configure(ctx context.Context) error {
	values := map[string]string{}
	for _, name := range s.Job.Withheld {
		values[name] = standin.Opaque(name)
	}
	missed := s.Job.Settings
	if s.Job.StandIns != nil {
		maps.Copy(values, s.Job.StandIns.Secrets)
		s.standIns.count += len(s.Job.StandIns.Secrets)
	}
	maps.Copy(values, s.Job.Secrets)
	if s.scratch != nil {
		// The state has the same stand-ins, so the config's make no difference.
		missed.Config = nil
	}
	if names := slices.DeleteFunc(slices.Clone(s.Job.Withheld), func(name string) bool { return !missed.Uses(name) }); len(names) > 0 {
		s.Warn("this preview goes without %s (%s), and may therefore show a false change or fail; "+
			"the operator can list secrets under previewSecrets", lifecycle.Count(len(names), "secret"), strings.Join(names, ", "))
	}
	if err := errors.Join(s.addEnvironments(), s.Pulumi.Configure(ctx, s.Source.ConfigFile(), s.Job.Settings.Config, values)); err != nil {
		return fmt.Errorf("setting config: %w", err)
	}
	s.configured = true
	return nil
}

// addEnvironments adds the stack's ESC environments to its config file.
func (s *Stack) addEnvironments() error {
	names, stack := s.Setup.Environments, s.Job.Settings.ShortName()
	if len(names) == 0 {
		return nil
	}
	_, data := s.Source.ReadConfig(stack)
	file := s.Source.ConfigFile()
	data, err := config.WithEnvironments(filepath.Base(file), data, names)
	if err != nil {
		return err
	}
	return errors.Join(os.MkdirAll(filepath.Dir(file), 0o700), os.WriteFile(file, data, 0o600))
}
