package selection

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/config"
)

func TestTheStrongestSignOfARenamingCounts(t *testing.T) {
	stack := func(name, dir, project, short string) Identity {
		settings := config.Stack{Dir: dir, Stack: short}
		return Identity{Name: name, Settings: settings, Target: &Target{Settings: settings, Project: project}}
	}
	old := stack("app/dev", "a", "app", "dev")
	old.Known, old.Exists = true, true
	caught := stack("caught/dev", "c", "caught", "dev")
	caught.Known, caught.Formerly = true, old.Name
	strongestLast := []Identity{
		stack("web/qa", "a", "web", "qa"), stack("moved/dev", "b", "moved", "dev"), stack("web/dev", "a", "web", "dev"),
		caught, stack("alias", "a", "app", "dev"),
	}
	moved := func(_, now Identity) bool { return now.Settings.Dir == "b" }

	listed := []Identity{stack("other/dev", "z", "other", "dev")}
	renamed, formerly := Renamings([]Identity{old}, listed, moved)
	require.Empty(t, renamed)
	require.Empty(t, formerly)
	for _, next := range strongestLast {
		listed = append(listed, next)
		renamed, formerly = Renamings([]Identity{old}, listed, moved)
		require.Equal(t, Renaming{To: next.Name, SameState: next.Name == "alias"}, renamed[old.Name])
		if next.Name == "alias" {
			require.Empty(t, formerly, "its resources are in its own state")
		} else {
			require.Equal(t, map[string]string{next.Name: old.Name}, formerly)
		}
	}
}
