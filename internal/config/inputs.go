package config

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// Bounds on inputs, whose values are stored with each run.
const (
	MaxInputs     = 10
	MaxInputValue = 256
	maxInputKey   = 200
	maxPattern    = 500
)

func (r *reader) input(f field) string {
	if !configKey.MatchString(f.key) || len(f.key) > maxInputKey {
		r.fail(f.line, "%q is not a config key; write name or namespace:name", clip(f.key))
	}
	// Without quotes, [0-9] is a list.
	if resolve(f.value).Kind != yaml.ScalarNode || isNull(f.value) {
		r.fail(f.line, "input %s needs a regular expression in quotes, such as 'v[0-9]+'", clip(f.key))
		return ""
	}
	pattern := r.text(f)
	if _, err := regexp.Compile(pattern); err != nil || len(pattern) > maxPattern {
		r.fail(f.line, "%q is not a regular expression of up to %d characters; write one such as 'v[0-9]+', or '.+' for any value", clip(pattern), maxPattern)
	}
	return pattern
}

// checkInputs looks at a stack's inputs once all its settings are known.
func (r *reader) checkInputs(s Stack) {
	if len(s.Inputs) > MaxInputs {
		r.fail(s.Line, "stack %s has %d inputs; keep at most %d", s.Stack, len(s.Inputs), MaxInputs)
	}
}

// InputOverSecret returns an input whose value would take the place of a secret under config, or "".
func (s Stack) InputOverSecret(project string) string {
	// Each way to write a path comes out with a dot after every step.
	steps := func(key string) string { return dotted.Replace(strings.TrimPrefix(key, project+":")) + "." }
	var secrets []string
	for key, value := range s.Config {
		if value.Secret != "" {
			secrets = append(secrets, steps(key))
		}
		for _, nested := range value.Nested {
			secrets = append(secrets, steps(key+nested.Path))
		}
	}
	for _, key := range slices.Sorted(maps.Keys(s.Inputs)) {
		if slices.ContainsFunc(secrets, func(secret string) bool { return strings.HasPrefix(secret, steps(key)) }) {
			return key
		}
	}
	return ""
}

var dotted = strings.NewReplacer(`["`, ".", `"]`, "", "[", ".", "]", "")

// CheckInput says why the stack does not take a value from outside, or returns nil.
func (s Stack) CheckInput(key, value string) error {
	pattern, declared := s.Inputs[key]
	switch {
	case len(s.Inputs) == 0:
		return fmt.Errorf("it has no inputs; declare %q under `inputs` in stackrun.yaml", clip(key))
	case !declared:
		return fmt.Errorf("%q is not one of its inputs, which are %s; declare it under `inputs` in stackrun.yaml", clip(key), strings.Join(slices.Sorted(maps.Keys(s.Inputs)), ", "))
	case value == "":
		return fmt.Errorf("the value of %s is empty, as it is when a script's variable is not set; give a value, or unset the input", key)
	case len(value) > MaxInputValue || !utf8.ValidString(value) || strings.ContainsFunc(value, unicode.IsControl):
		return fmt.Errorf("the value of %s has to be one line of text, of up to %d bytes", key, MaxInputValue)
	}
	expression, err := regexp.Compile(pattern)
	if err != nil {
		return err
	}
	// The longest match from the start is the whole value, if any match is.
	expression.Longest()
	if expression.FindString(value) != value {
		return fmt.Errorf("%q does not match `%s`, the pattern of %s in stackrun.yaml", value, pattern, key)
	}
	return nil
}

// WithInputs returns the settings with the values of inputs laid over their config.
// Pulumi takes name and project:name for the same key, so an input replaces both.
func (s Stack) WithInputs(project string, values map[string]string) Stack {
	if len(values) == 0 {
		return s
	}
	all := map[string]Value{}
	maps.Copy(all, s.Config)
	for key := range values {
		bare := strings.TrimPrefix(key, project+":")
		delete(all, bare)
		delete(all, project+":"+bare)
	}
	for key, value := range values {
		all[key] = Value{Text: value}
	}
	s.Config = all
	return s
}
