package web

import (
	"go/scanner"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAdviceLeadsToThePageThatHasTheButton(t *testing.T) {
	for text, want := range map[string]string{
		"ann paused the stack; `stackrun resume a/b` lets it go on":                                       "ann paused the stack; [Resume deploys](/stack?stack=a%2Fb) lets it go on",
		"it deletes; read `stackrun show r1`, then `stackrun approve r1 --plan 2`":                        "it deletes; [review the plan](/runs/r1)",
		"no; read `stackrun show r1`, then an admin can release it with `stackrun approve r1 --override`": "no; [review the plan](/runs/r1), then an admin can release it with [Override](/runs/r1)",
		"since run r1, which ended as failed; push a fix, or run `stackrun run a/b up`":                   "since run r1, which ended as failed; push a fix, or [re-run it](/runs/r1)",
		"since run r1, which ended as failed; push a fix, or run `stackrun run a/b up --refresh`":         "since run r1, which ended as failed; push a fix, or run <stackrun run a/b up --refresh>",
		"ann froze **: ask before `stackrun thaw '**'`; `stackrun thaw '**'` lets it go on":               "ann froze **: ask before <stackrun thaw '**'>; [Thaw](/freezes) lets it go on",
		"one ` alone": "one ` alone",
	} {
		var got string
		for _, p := range pieces(text, "") {
			switch {
			case p.link != "":
				got += "[" + p.text + "](" + p.link + ")"
			case p.command:
				got += "<" + p.text + ">"
			default:
				got += p.text
			}
		}
		assert.Equal(t, want, got)
	}
}

// The controls go by the words of messages, so this notices one that is added or reworded.
func TestNoMessageAdvisesACommandForWhichThereIsAButton(t *testing.T) {
	verbs := regexp.MustCompile(`%(\[\d\])?[a-z]`)
	hasButton := regexp.MustCompile(`^stackrun (show|explain|resume|unpin|redeploy|cancel|reject|approve|thaw|runs|stacks|freezes|find)\b`)
	// No page shows these: a releaser's answer, and the note whose place the stack's drift takes.
	unseen := regexp.MustCompile(`an operator can see why|It has had drift since`)
	for _, dir := range []string{"..", "../../lifecycle", "../../pull", "../../job"} {
		for _, text := range literals(t, dir) {
			for _, p := range pieces(verbs.ReplaceAllString(text, "x"), "") {
				// The first piece of a message that is put together in code says nothing by itself.
				whole := !strings.HasPrefix(text, "`stackrun approve") && !strings.HasPrefix(text, "%s; read")
				assert.False(t, whole && p.command && hasButton.MatchString(p.text) && !unseen.MatchString(text), text)
			}
		}
	}
}

// literals returns the quoted strings in a folder's programs.
func literals(t *testing.T, dir string) (texts []string) {
	require.NoError(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		source, err := os.ReadFile(path)
		var s scanner.Scanner
		s.Init(token.NewFileSet().AddFile(path, -1, len(source)), source, nil, 0)
		for _, kind, literal := s.Scan(); kind != token.EOF; _, kind, literal = s.Scan() {
			if text, err := strconv.Unquote(literal); kind == token.STRING && err == nil {
				texts = append(texts, text)
			}
		}
		return err
	}))
	require.NotEmpty(t, texts)
	return texts
}

func TestASentenceKeepsTheCaseOfAName(t *testing.T) {
	for text, want := range map[string]string{
		"db: no quota": "db: no quota.", "olga paused the stack": "olga paused the stack.", "bob is not among them": "bob is not among them.",
		"it is about to start": "It is about to start.", "paused by olga: why?": "Paused by olga: why?", "stackrun waits": "stackrun waits.", "": "",
	} {
		assert.Equal(t, want, sentence(text))
	}
}
