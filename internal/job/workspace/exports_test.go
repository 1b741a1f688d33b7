package workspace

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestExportsArriveAsTheyWereWritten(t *testing.T) {
	const pem = "-----BEGIN KEY-----\nAAAA\nBB==\n-----END KEY-----"
	wrapped := strings.Repeat("A", 76) + "\nBB=="
	for text, want := range map[string][]variable{
		"A=one two \r\n\nB==\nC=\n":              {{"A", "one two "}, {"B", "="}, {"C", ""}},
		"A=" + pem + "\nB=b\n":                   {{"A", pem}, {"B", "b"}},
		"A=" + wrapped + "\nB=b":                 {{"A", wrapped}, {"B", "b"}},
		"A={\n  \"a\": \"b=c\"\n\n}\n":           {{"A", "{\n  \"a\": \"b=c\"\n\n}"}},
		"A<<END\nB=b\n\nEND\nC<<END\nEND\nD=d\n": {{"A", "B=b\n"}, {"C", ""}, {"D", "d"}},
	} {
		got, err := parseExports(text, true)
		assert.NoError(t, err, text)
		assert.Equal(t, want, got, text)
	}
	for text, want := range map[string]string{
		"hunter2\n":                "line 1 of what it exports is not NAME=value",
		"A=a\nPULUMI_HOME=hunter2": "line 2 of what it exports names a variable that the runner sets",
		"A<<END\nhunter2\n":        "never ends",
		"A=hunter2\x00":            "zero byte",
		"A=" + strings.Repeat("A", 64) + "\nhunter2x=": "may be a variable or the end of a value",
	} {
		_, err := parseExports(text, true)
		if assert.ErrorContains(t, err, want) {
			assert.NotContains(t, err.Error(), "hunter2")
		}
	}
	_, err := parseExports("A=a\nstray\n", false)
	assert.ErrorContains(t, err, "line 2")
}
