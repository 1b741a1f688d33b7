package api

import (
	"path"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
)

// watching lists the paths whose changes run a stack, each with where it came from.
func watching(stack lifecycle.Stack) (w protocol.Watching) {
	if stack.Desired == nil {
		return w
	}
	add := func(from protocol.Origin, run string, paths ...string) {
		for _, name := range paths {
			w.Watched = append(w.Watched, protocol.Watched{Path: name, From: from, Run: run})
		}
	}
	target := stack.Desired.Target
	var own []string
	for _, dir := range []string{target.Dir, target.ProgramDir, target.ConfigDir} {
		covered := slices.ContainsFunc(own, func(above string) bool { return above == "." || strings.HasPrefix(dir+"/", above+"/") })
		if dir != "" && !covered {
			own = append(own, dir)
			add(protocol.FromProject, "", path.Join(dir, "**"))
		}
	}
	add(protocol.FromWatch, "", target.Settings.Watch...)
	add(protocol.FromManifest, "", stack.Desired.Derived...)
	for _, learned := range stack.Learned {
		if !learned.Absent {
			add(protocol.FromRun, learned.Run, string(learned.Path))
		}
	}
	w.Ignored = target.Settings.Ignore
	return w
}
