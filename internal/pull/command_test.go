package pull

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var commands = map[string]Command{
	"/stackrun preview": {Preview, ""}, "  /Stackrun  APPROVE app/prod \r\nLooks good": {Approve, "app/prod"},
	"\n/stackrun\u00a0reject `app/prod`": {Reject, "app/prod"}, "/stackrun cancel\n/stackrun approve": {Cancel, ""},
	"> /stackrun approve": {}, "Do not /stackrun approve": {}, "/stackrunner approve": {}, "/stackrun": {},
	"/stackrun approve a b": {}, "/stackrun approve ``": {}, "/stackrun rerun": {}, "": {},
}

func TestCommands(t *testing.T) {
	for body, want := range commands {
		got, err := ParseCommand(body)
		require.Equal(t, want, got, body)
		require.Equal(t, want == Command{}, err != nil, body)
	}
}

func FuzzParseCommand(f *testing.F) {
	for body := range commands {
		f.Add(body)
	}
	f.Fuzz(func(t *testing.T, body string) {
		command, err := ParseCommand(body)
		if err != nil {
			return
		}
		require.True(t, Addressed(body))
		again, err := ParseCommand(strings.Join([]string{prefix, string(command.Verb), command.Stack}, " "))
		require.NoError(t, err)
		require.Equal(t, command, again)
	})
}
