package pulumi

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	stackconfig "github.com/pulumi/pulumi/sdk/v3/go/common/resource/config"
	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"

	"github.com/stackrun/stackrun/internal/config"
)

// A key such as worker.release can mean a member of the object worker, or a key with a
// dot in it, and only the program knows which it reads. So a key of the project is set in
// both ways wherever that can be. A provider refuses keys that it does not know, so in
// another namespace it is a path alone. The form ["a.b"] is never a path.

// configFiles are a project's and a stack's settings, as Pulumi reads them.
type configFiles struct {
	project *workspace.Project
	stack   *workspace.ProjectStack
}

func (w *Workspace) loadConfig(file string) (files configFiles, err error) {
	project, err := workspace.DetectProjectPathFrom(w.options.Dir)
	if err == nil {
		files.project, err = workspace.LoadProject(project)
	}
	if err == nil {
		files.stack, err = workspace.LoadProjectStack(nil, files.project, file)
	}
	return files, err
}

// key returns a key of stackrun.yaml with its namespace.
func (f configFiles) key(written string) stackconfig.Key {
	if namespace, name, found := strings.Cut(written, ":"); found {
		return stackconfig.MustMakeKey(namespace, name)
	}
	return stackconfig.MustMakeKey(string(f.project.Name), written)
}

// root returns the key under which a path starts, and how many steps the path has.
func (f configFiles) root(written string) (root stackconfig.Key, steps int) {
	key := f.key(written)
	path, err := resource.ParsePropertyPathStrict(key.Name())
	if err != nil || len(path) == 0 {
		return key, 0
	}
	name, isText := path[0].(string)
	if !isText || name == "" {
		return key, 0
	}
	return stackconfig.MustMakeKey(key.Namespace(), name), len(path)
}

// value returns what a key has in the stack's file, or else as the project's default.
func (f configFiles) value(key stackconfig.Key) (stackconfig.Value, bool) {
	if value, found := f.stack.Config[key]; found {
		// Programs read JSON text as they do an object.
		text, _ := value.Value(stackconfig.NopDecrypter)
		if !value.Secure() && strings.ContainsAny(text[:min(len(text), 1)], "{[") && json.Valid([]byte(text)) {
			return stackconfig.NewObjectValue(text), true
		}
		return value, true
	}
	for name, declared := range f.project.Config {
		if f.key(name) != key {
			continue
		}
		for _, value := range []any{declared.Value, declared.Default} {
			if value != nil {
				return defaultValue(value), true
			}
		}
	}
	return stackconfig.Value{}, false
}

func defaultValue(value any) stackconfig.Value {
	encoded, _ := json.Marshal(value)
	if encoded[0] == '{' || encoded[0] == '[' {
		return stackconfig.NewObjectValue(string(encoded))
	}
	return stackconfig.NewValue(fmt.Sprint(value))
}

// sortKeys divides config into what is set under a whole key and what is set at a path.
func (w *Workspace) sortKeys(file string, values map[string]config.Value) (keys, paths map[string]config.Value, err error) {
	if !slices.ContainsFunc(slices.Collect(maps.Keys(values)), func(key string) bool { return strings.ContainsAny(key, ".[") }) {
		return values, nil, nil
	}
	files, err := w.loadConfig(file)
	if err != nil {
		return nil, nil, err
	}
	keys, paths = map[string]config.Value{}, map[string]config.Value{}
	for written, value := range values {
		root, steps := files.root(written)
		_, committed := files.value(files.key(written))
		switch {
		case steps == 1:
			keys[root.String()] = value
		case steps == 0, committed:
			keys[written] = value
		case root.Namespace() == string(files.project.Name):
			keys[written], paths[written] = value, value
		default:
			paths[written] = value
		}
	}
	return keys, paths, nil
}

// setPaths sets values inside objects and lists, and leaves their other members as they are.
func (w *Workspace) setPaths(ctx context.Context, file string, paths map[string]config.Value, secrets map[string]string) error {
	if len(paths) == 0 {
		return nil
	}
	files, err := w.loadConfig(file)
	if err != nil {
		return err
	}
	var hidden []config.NestedSecret
	// In this order an object comes before the paths into it, and [9] before [10].
	had := configFiles{files.project, &workspace.ProjectStack{Config: maps.Clone(files.stack.Config)}}
	for _, written := range slices.SortedFunc(maps.Keys(paths), byIndexes) {
		key, value := files.key(written), paths[written]
		root, _ := files.root(written)
		whole, _ := had.value(root)
		switch err := files.set(written, value); {
		case err != nil && (whole.Object() || key.Namespace() != string(files.project.Name)):
			return fmt.Errorf("%s is no path into the stack's config (%w); for a key with that very name, write %s", written, err, rootPath(written))
		case err != nil:
			_, _ = fmt.Fprintf(w.options.Log, "stackrun: The config key %s is set under that very name, as it is no path into the stack's config.\n", w.options.Redactor.String(written))
			continue
		case value.Secret != "":
			hidden = append(hidden, config.NestedSecret{Path: written, Secret: value.Secret})
		}
		for _, nested := range value.Nested {
			hidden = append(hidden, config.NestedSecret{Path: written + nested.Path, Secret: nested.Secret})
		}
	}
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		return err
	}
	if err := files.stack.Save(file); err != nil {
		return err
	}
	for _, secret := range hidden {
		if err := w.setSecret(ctx, secrets[secret.Secret], "--path", "--", secret.Path); err != nil {
			return err
		}
	}
	return nil
}

var listIndex = regexp.MustCompile(`\[\d+\]`)

func byIndexes(a, b string) int {
	pad := func(index string) string { return fmt.Sprintf("[%20s", index[1:]) }
	return strings.Compare(listIndex.ReplaceAllStringFunc(a, pad), listIndex.ReplaceAllStringFunc(b, pad))
}

// set puts a value at a path, with "" in the place of each secret.
func (f configFiles) set(written string, value config.Value) error {
	root, _ := f.root(written)
	// A stack's value takes the place of the project's default, so it starts as a copy of that.
	trial := stackconfig.Map{}
	if whole, found := f.value(root); found && !whole.Object() {
		return fmt.Errorf("%s is neither an object nor a list", root)
	} else if found {
		trial[root] = whole
	}
	next := stackconfig.NewValue(value.Text)
	if value.JSON != nil {
		next = stackconfig.NewObjectValue(string(value.JSON))
	} else if kind, known := kindAt(trial, f.key(written), value.Text); known {
		next = stackconfig.NewTypedValue(value.Text, kind)
	}
	if err := trial.Set(f.key(written), next, true); err != nil {
		return err
	}
	f.stack.Config[root] = trial[root]
	return nil
}

// kindAt keeps a member's type where Pulumi's guess from the text would change it: a
// release "41" that becomes "42" stays text, and 0.5 can take the place of a number.
func kindAt(values stackconfig.Map, path stackconfig.Key, text string) (kind stackconfig.Type, known bool) {
	steps, _ := resource.ParsePropertyPathStrict(path.Name())
	var whole any
	for _, value := range values {
		encoded, _ := value.MarshalJSON()
		_ = json.Unmarshal(encoded, &whole)
	}
	var number float64
	old, found := steps[1:].Get(resource.NewPropertyValue(whole))
	switch {
	case found && old.IsString():
		return stackconfig.TypeString, true
	case found && old.IsNumber() && strings.Contains(text, ".") && json.Unmarshal([]byte(text), &number) == nil:
		return stackconfig.TypeFloat, true
	default:
		return stackconfig.TypeUnknown, false
	}
}
