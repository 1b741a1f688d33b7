package config

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestInputsThatCannotWorkAreRefused(t *testing.T) {
	for entry, want := range map[string]string{
		"inputs: {image: [0-9]}": "needs a regular expression in quotes",
		"inputs: {image: }":      "needs a regular expression in quotes",
		"inputs: {image: '*'}":   "is not a regular expression",
		"inputs: {'a b': x}":     "is not a config key",
	} {
		_, err := ParseStacks("stackrun.yaml", []byte("stacks: [{"+entry+"}]"))
		require.ErrorContains(t, err, want, entry)
	}
}

func TestAPatternHasToMatchTheWholeValue(t *testing.T) {
	s := Stack{Inputs: map[string]string{"image": `v\d+|v\d+-rc|latest`}}
	for value, accepted := range map[string]bool{"v1": true, "v1-rc": true, "latest": true, "v1-rc2": false, "not-latest": false, "v1\nlatest": false} {
		require.Equal(t, accepted, s.CheckInput("image", value) == nil, value)
	}
}

func TestAnInputReplacesBothSpellingsOfItsKey(t *testing.T) {
	s := Stack{Config: map[string]Value{"app:image": {Text: "old"}, "lib:image": {Text: "kept"}}}
	require.Equal(t, map[string]Value{"image": {Text: "new"}, "lib:image": {Text: "kept"}}, s.WithInputs("app", map[string]string{"image": "new"}).Config)
	require.Equal(t, "old", s.Config["app:image"].Text)
}

func TestAnInputCannotReplaceASecret(t *testing.T) {
	for input, replaces := range map[string]bool{
		"pw": true, "app:pw": true, "db": true, "db.users[0].key": true, `app:db["users"]`: true, "db.host": false, "lib:pw": false, "pw2": false,
	} {
		s := entryWith(t, "inputs: {'"+input+"': '.+'}, config: {'app:pw': {secret: a}, db: {host: x, users: [{key: {secret: b}}]}}")
		require.Equal(t, replaces, s.InputOverSecret("app") != "", input)
	}
}
