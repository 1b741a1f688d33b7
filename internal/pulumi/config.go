package pulumi

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/internal/config"
)

// Configure lays config over the stack's own file, in the checkout only.
func (w *Workspace) Configure(ctx context.Context, file string, values map[string]config.Value, secrets map[string]string) error {
	keys, paths, err := w.sortKeys(file, values)
	if err != nil {
		return err
	}
	if err := w.setKeys(ctx, keys, secrets); err != nil {
		return err
	}
	return w.setPaths(ctx, file, paths, secrets)
}

// setKeys sets whole values, under keys that are taken as they are written.
func (w *Workspace) setKeys(ctx context.Context, values map[string]config.Value, secrets map[string]string) error {
	type setting struct {
		Value  string          `json:"value"`
		Object json.RawMessage `json:"objectValue,omitempty"`
	}
	settings := map[string]setting{}
	for key, value := range values {
		if value.JSON != nil {
			// Pulumi takes the key of an object for a path.
			settings[rootPath(key)] = setting{string(value.JSON), value.JSON}
		} else if value.Secret == "" {
			settings[key] = setting{Value: value.Text}
		}
	}
	if len(settings) > 0 {
		encoded, _ := json.Marshal(settings)
		if err := w.stack.SetAllConfigJson(ctx, string(encoded), nil); err != nil {
			return plain(err)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		if name := values[key].Secret; name != "" {
			if err := w.setSecret(ctx, secrets[name], "--", key); err != nil {
				return err
			}
		}
		for _, nested := range values[key].Nested {
			if err := w.setSecret(ctx, secrets[nested.Secret], "--path", "--", rootPath(key)+nested.Path); err != nil {
				return err
			}
		}
	}
	return nil
}

// rootPath writes a config key as the start of a property path, in which a dot
// would mean nesting.
func rootPath(key string) string {
	name := key[strings.Index(key, ":")+1:]
	if !strings.ContainsAny(name, ".[") {
		return key
	}
	return key[:len(key)-len(name)] + `["` + name + `"]`
}

// setSecret passes the value on standard input, where the Automation API would
// put it on a command line for every process on the machine to read.
func (w *Workspace) setSecret(ctx context.Context, value string, key ...string) error {
	// Pulumi strips one final line end, so the value gets one to lose.
	_, err := w.cli(ctx, strings.NewReader(value+"\n"),
		append([]string{"config", "set", "--secret", "--stack", w.options.Stack}, key...)...)
	return err
}
