package comment

import (
	"fmt"
	"strings"

	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/pull"
)

// settingLine says what merging does to a setting.
func settingLine(c pull.SettingChange) string {
	text := span(c.Key)
	if c.Detail != "" {
		text += " (" + span(c.Detail) + ")"
	}
	switch names := span(strings.Join(c.Stacks, ", ")); {
	case len(c.Stacks) == 0:
		text += " for " + lifecycle.Count(c.More, "stack")
	case c.More > 0:
		text += fmt.Sprintf(" for %s and %d more", names, c.More)
	default:
		text += " for " + names
	}
	switch {
	case c.Destroys:
		return "**Can DESTROY resources:** " + text + ". " + sentence(c.Warning)
	case c.Warning != "":
		return "**Weakens a guard:** " + text + ". " + sentence(c.Warning)
	default:
		return text
	}
}
