package plane_test

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestACommitsCheckIsTheWorstOfItsOpenRequests(t *testing.T) {
	s := startSite(t, 1)
	s.push("elsewhere", map[string]string{"README.md": "No stack follows this branch"})
	s.failing = "1"
	failed := s.open("broken", "app0/broken", false)
	require.Equal(t, "failure: 1 of 1 preview failed, first that of app0/dev", s.check(failed))

	harmless := s.host.Open("writer", "broken", "elsewhere", false)
	s.work()
	require.Equal(t, "failure: Request 1: 1 of 1 preview failed, first that of app0/dev", s.check(failed))
	s.host.Close(harmless)
	s.work()
	require.Equal(t, "failure: 1 of 1 preview failed, first that of app0/dev", s.check(failed), "nor does closing the second make it green")

	harmless = s.host.Open("writer", "broken", "elsewhere", false)
	s.failing = ""
	s.push("broken", map[string]string{"app0/broken": "mended"})
	tasks := s.serve()
	require.Equal(t, "pending: Request 1: Previewing 1 stack", s.check(failed))
	s.work(tasks...)
	require.Equal(t, "success: Request 1: Previewed 1 stack", s.check(failed))

	s.failing = "1"
	s.host.Say(failed, "writer", "/stackrun preview")
	s.work()
	require.Contains(t, s.check(harmless), "failure")
	s.host.Close(failed)
	s.work()
	require.Equal(t, "success: No stack is touched", s.check(harmless), "a closed request holds up no other")
}
