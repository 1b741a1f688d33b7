package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/config"
)

func TestThePagesAreCurrent(t *testing.T) {
	for name, text := range pages() {
		committed, err := os.ReadFile(filepath.Join("../..", folder, name))
		require.NoError(t, err)
		assert.True(t, text == string(committed), "%s/%s is out of date; run `make reference`", folder, name)
	}
}

func TestEverySettingHasARow(t *testing.T) {
	text := settingsPage()
	for _, setting := range config.Settings() {
		assert.Regexp(t, "(?m)^\\| `"+setting.Key+"` \\| \\S.* \\|.*\\| \\S.* \\|$", text)
	}
}
