package config

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Form is the way in which a setting's value is written.
type Form int

// The forms.
const (
	TextForm Form = iota + 1
	ListForm
	BooleanForm
	IntegerForm
	DurationForm
	ChoiceForm
	// OwnForm is any other, which package schema spells out under the setting's key.
	OwnForm
)

// SettingValue says how a setting is written, and where a [Stack] keeps it.
type SettingValue struct {
	Form Form
	// Default is spelt as in a file. It is empty if no value means the same as leaving the key out.
	Default     string
	Choices     []string
	Least, Most int

	read func(r *reader, f field, s *Stack)
	// take gives one stack the value of another.
	take    func(to, from *Stack)
	compare func(before, after *Stack) (detail string, differs bool)
	// secrets returns the secrets that the value names. It is nil if it can name none.
	secrets func(s *Stack) []string
	// isSource is true for the keys of which a mapping may have only one.
	isSource bool
}

// place finds a setting's field.
type place[T any] func(*Stack) *T

// inField returns a value that is held in one field. Two values differ if they are spelt differently.
func inField[T any](form Form, at place[T], read func(*reader, field) T, spell func(T) string) SettingValue {
	return SettingValue{
		Form: form,
		read: func(r *reader, f field, s *Stack) { *at(s) = read(r, f) },
		take: func(to, from *Stack) { *at(to) = *at(from) },
		compare: func(before, after *Stack) (string, bool) {
			was, is := spell(*at(before)), spell(*at(after))
			if was == is {
				return "", false
			}
			return fmt.Sprintf("from %s to %s", cmp.Or(clip(was), "unset"), cmp.Or(clip(is), "unset")), true
		},
	}
}

// or gives the value a default.
func (v SettingValue) or(fallback string) SettingValue {
	v.Default = fallback
	return v
}

// unquoted keeps the values out of what is said about a change.
func (v SettingValue) unquoted() SettingValue {
	compare := v.compare
	v.compare = func(before, after *Stack) (string, bool) {
		_, differs := compare(before, after)
		return "", differs
	}
	return v
}

func textAt(at place[string], check func(string) (string, error)) SettingValue {
	return inField(TextForm, at, func(r *reader, f field) string { return r.checked(f, check) }, func(text string) string { return text })
}

func listAt(at place[[]string], check func(string) (string, error)) SettingValue {
	return inField(ListForm, at, func(r *reader, f field) []string { return r.list(f, check) }, spellList)
}

func spellList(items []string) string {
	if len(items) == 0 {
		return ""
	}
	return fmt.Sprintf("%q", items)
}

// offUnlessSet and onUnlessSet are booleans whose field is true for the other value.
func offUnlessSet(at place[bool]) SettingValue { return booleanAt(at, false) }
func onUnlessSet(at place[bool]) SettingValue  { return booleanAt(at, true) }

func booleanAt(at place[bool], fallback bool) SettingValue {
	return inField(BooleanForm, at,
		func(r *reader, f field) bool { return r.boolean(f) != fallback },
		func(other bool) string { return strconv.FormatBool(other != fallback) },
	).or(strconv.FormatBool(fallback))
}

func integerAt(at place[int], least, most int) SettingValue {
	v := inField(IntegerForm, at, func(r *reader, f field) int { return r.integer(f, least, most) }, func(n int) string {
		if n < least {
			return ""
		}
		return strconv.Itoa(n)
	})
	v.Least, v.Most = least, most
	return v
}

// durationAt is a time, in which zero stands for the fallback.
func durationAt(at place[time.Duration], least, most, fallback time.Duration) SettingValue {
	spell := func(d time.Duration) string {
		if d == 0 && fallback == 0 {
			return ""
		}
		return SpellDuration(cmp.Or(d, fallback))
	}
	return inField(DurationForm, at, func(r *reader, f field) time.Duration { return r.duration(f, least, most) }, spell).or(spell(0))
}

// SpellDuration writes a duration in the largest unit that divides it.
func SpellDuration(d time.Duration) string {
	for _, unit := range []struct {
		length time.Duration
		name   string
	}{{24 * time.Hour, "d"}, {time.Hour, "h"}, {time.Minute, "m"}} {
		if d%unit.length == 0 {
			return fmt.Sprintf("%d%s", d/unit.length, unit.name)
		}
	}
	return d.String()
}

// choiceAt is one of some words. The first is the default, and is held as "".
func choiceAt[T ~string](at place[T], choices ...string) SettingValue {
	v := inField(ChoiceForm, at,
		func(r *reader, f field) T { return T(strings.TrimPrefix(r.oneOf(f, choices...), choices[0])) },
		func(choice T) string { return cmp.Or(string(choice), choices[0]) })
	v.Choices = choices
	return v.or(choices[0])
}

// eitherAt is one of two words, and is held as true for the one that is not the default.
func eitherAt(at place[bool], fallback, other string) SettingValue {
	v := inField(ChoiceForm, at, func(r *reader, f field) bool { return r.oneOf(f, fallback, other) == other }, func(isOther bool) string {
		if isOther {
			return other
		}
		return fallback
	})
	v.Choices = []string{fallback, other}
	return v.or(fallback)
}

// sourceAt is a key that replaces all of a stack's [Source].
func sourceAt(at place[string], check func(string) (string, error)) SettingValue {
	v := textAt(at, check)
	v.isSource = true
	v.read = func(r *reader, f field, s *Stack) {
		s.Source = Source{}
		*at(s) = r.checked(f, check)
	}
	return v
}

// structureAt is a value with keys of its own, which replaces the inherited one whole.
func structureAt[T any](at place[T], read func(*reader, field) T) SettingValue {
	return inField(OwnForm, at, read, func(value T) string {
		encoded, _ := json.Marshal(value)
		return string(encoded)
	}).unquoted()
}

// mappingAt is a mapping that adds to the inherited one, key by key.
func mappingAt[T any](at place[map[string]T], read func(*reader, field) T) SettingValue {
	return SettingValue{
		Form: OwnForm,
		read: func(r *reader, f field, s *Stack) {
			*at(s) = merged(r, f, *at(s), func(f field) T { return read(r, f) })
		},
		take:    func(to, from *Stack) { *at(to) = *at(from) },
		compare: func(before, after *Stack) (string, bool) { return listKeys(changedKeys(*at(before), *at(after))) },
	}
}

// valuesAt is a [mappingAt] whose values may be secrets, or hold some.
func valuesAt(at place[map[string]Value], read func(*reader, field) Value) SettingValue {
	v := mappingAt(at, read)
	v.secrets = func(s *Stack) (names []string) {
		for _, value := range *at(s) {
			if value.Secret != "" {
				names = append(names, value.Secret)
			}
			for _, nested := range value.Nested {
				names = append(names, nested.Secret)
			}
		}
		return names
	}
	return v
}

// merged reads a mapping that adds to an inherited one, key by key.
func merged[T any](r *reader, f field, inherited map[string]T, read func(field) T) map[string]T {
	values := map[string]T{}
	own := r.entries(f)
	if !r.spend(f.line, copyCost*(len(inherited)+len(own))) {
		return values
	}
	maps.Copy(values, inherited)
	for _, entry := range own {
		values[entry.key] = read(entry)
	}
	return values
}

// changedKeys returns the sorted keys that only one mapping has, or whose values differ.
func changedKeys[K ~string, T any](before, after map[K]T) (keys []string) {
	for key, was := range before {
		is, has := after[key]
		if !has || !reflect.DeepEqual(was, is) {
			keys = append(keys, string(key))
		}
	}
	for key := range after {
		if _, had := before[key]; !had {
			keys = append(keys, string(key))
		}
	}
	slices.Sort(keys)
	return keys
}

func listKeys(keys []string) (detail string, differs bool) {
	return strings.Join(keys, ", "), len(keys) > 0
}

// The values below each belong to one setting.

func createValue() SettingValue {
	return inField(BooleanForm, func(s *Stack) **bool { return &s.Create },
		func(r *reader, f field) *bool { return new(r.boolean(f)) },
		func(create *bool) string {
			if create == nil {
				return ""
			}
			return strconv.FormatBool(*create)
		})
}

// envValues leaves a change of the passphrase, which is held as a variable, to [passphraseValue].
func envValues() SettingValue {
	v := valuesAt(func(s *Stack) *map[string]Value { return &s.Env }, (*reader).envValue)
	v.compare = func(before, after *Stack) (string, bool) {
		return listKeys(slices.DeleteFunc(changedKeys(before.Env, after.Env), func(name string) bool { return name == PassphraseVariable }))
	}
	return v
}

func passphraseValue() SettingValue {
	v := envValues()
	v.read = func(r *reader, f field, s *Stack) {
		if !r.spend(f.line, copyCost*len(s.Env)) {
			return
		}
		env := map[string]Value{}
		maps.Copy(env, s.Env)
		env[PassphraseVariable] = Value{Secret: r.secret(f)}
		s.Env = env
	}
	v.compare = func(before, after *Stack) (string, bool) {
		return "", slices.Contains(changedKeys(before.Env, after.Env), PassphraseVariable)
	}
	return v
}

func filesValue() SettingValue {
	v := mappingAt(func(s *Stack) *map[string]string { return &s.Setup.Files }, (*reader).mountedFile)
	v.secrets = func(s *Stack) []string { return slices.Collect(maps.Values(s.Setup.Files)) }
	return v
}

func hooksValue() SettingValue {
	return SettingValue{
		Form: OwnForm,
		read: func(r *reader, f field, s *Stack) { s.Setup.Hooks = r.hooks(f, s.Setup.Hooks) },
		take: func(to, from *Stack) { to.Setup.Hooks = from.Setup.Hooks },
		compare: func(before, after *Stack) (string, bool) {
			return listKeys(changedKeys(before.Setup.Hooks, after.Setup.Hooks))
		},
	}
}

func dependsOnValue() SettingValue {
	v := listAt(func(s *Stack) *[]string { return &s.DependsOn }, checkReference)
	v.read = func(r *reader, f field, s *Stack) {
		s.DependsOn, s.DependsOnLine = nil, f.line
		for _, item := range r.itemsUpTo(f, maxUpstreams) {
			s.DependsOn = append(s.DependsOn, r.checked(item, checkReference))
		}
	}
	return v
}

// promoteFromValue can be empty, with which a stack opts out of a default.
func promoteFromValue() SettingValue {
	v := textAt(func(s *Stack) *string { return &s.PromoteFrom }, checkReference)
	v.Form = OwnForm
	v.read = func(r *reader, f field, s *Stack) {
		s.PromoteFrom, s.PromoteFromLine = "", f.line
		if !isNull(f.value) {
			s.PromoteFrom = r.checked(f, checkReference)
		}
	}
	return v
}
