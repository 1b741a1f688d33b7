package web

import (
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// piece is a part of a message: plain text, a command, or a link.
type piece struct {
	text    string
	command bool
	link    string
}

// control is a page or a button that does what one of the API's messages advises a command for.
// Its label takes the place of the phrase's first group, and the second ends its path.
type control struct {
	phrase      *regexp.Regexp
	label, path string
}

// controlFor takes a phrase in which an apostrophe stands for a backtick. It has stackrun's words
// around the command, so that a command in someone's own text is left as they wrote it.
func controlFor(phrase, label, path string) control {
	return control{regexp.MustCompile(strings.ReplaceAll(phrase, "'", "`")), label, path}
}

const stackPath, runsPath = "/stack?stack=", "/runs/"

var controls = []control{
	controlFor(`; (read 'stackrun show (\w+)', then 'stackrun approve [^']+')`, "review the plan", runsPath),
	controlFor(`; (read 'stackrun show (\w+)'), then an admin`, "review the plan", runsPath),
	controlFor(`an admin can release it with ('stackrun approve (\w+) --override[^']*')`, "Override", runsPath),
	controlFor(`; see ('stackrun show (\w+)')`, "its page", runsPath),
	controlFor(`; read it (with 'stackrun show (\w+)'), and answer`, "on its page", runsPath),
	controlFor(`, or (run 'stackrun cancel (\w+)')`, "cancel it", runsPath),
	controlFor(`; (run 'stackrun reject (\w+)'), and start`, "reject it", runsPath),
	controlFor(`('stackrun resume (\S+)') lets it go on`, "Resume deploys", stackPath),
	controlFor(`('stackrun unpin (\S+)') deploys its latest`, "Unpin", stackPath),
	controlFor(`('stackrun redeploy (\S+)') deploys the same`, "Rotate secrets", stackPath),
	controlFor(`(?:as with|again,) ((?:run )?'stackrun redeploy (\S+)')`, "Rotate secrets", stackPath),
	controlFor(`('stackrun run (\S+) drift') looks for it`, "Check for drift", stackPath),
	controlFor(`again, (run 'stackrun revert (\S+)')`, "open the drift and revert it", stackPath),
	controlFor(`; ('stackrun revert (\S+)') puts the program`, "reverting from that run's page", "/runs?operation=refresh&stack="),
	controlFor(`; ('stackrun find') looks for`, "the Find page", "/find"),
	controlFor(`('stackrun explain (\S+)') (?:says|lists)`, "the stack's page", stackPath),
	controlFor(`; see ('stackrun explain (\S+)')`, "the stack's page", stackPath),
	controlFor(`(?:from|those that) ('stackrun runs (\S+)')`, "its history", "/runs?stack="),
	controlFor(`; ('stackrun runs') lists them`, "the page of runs", "/runs"),
	controlFor(`('stackrun stacks') lists them`, "the page of stacks", "/"),
	controlFor(`so does ('stackrun run STACK preview')`, "Preview on a stack's page", "/"),
	controlFor(`; ('stackrun freezes') lists them`, "the page of freezes", "/freezes"),
	controlFor(`; ('stackrun secret list') lists them`, "the page of secrets", "/secrets"),
	controlFor(`; ('stackrun token list') shows those`, "the page of tokens", "/tokens"),
	controlFor(`('stackrun thaw [^']+') (?:lets it go on|lifts all)`, "Thaw", "/freezes"),
	controlFor(`lift it with ('stackrun thaw [^']+')`, "Thaw", "/freezes"),
	controlFor(`rollbacks deploy until ('stackrun thaw [^']+')`, "someone thaws it", "/freezes"),
}

// An up without options is what Re-run starts, if it follows a run that the message names or is about.
var (
	rerunAdvice = regexp.MustCompile("(?:push a fix, or|[Tt]o plan again,) (run `stackrun run \\S+ up`)")
	failedRun   = regexp.MustCompile(`since run (\w+), which ended as`)
)

// pieces splits a message. about is the run that it concerns if that can be repeated, or else "".
func pieces(text, about string) []piece {
	if !strings.Contains(text, "`") || strings.Count(text, "`")%2 == 1 {
		return []piece{{text: text}}
	}
	around := func(from, to int, link piece) []piece {
		return slices.Concat(pieces(text[:from], about), []piece{link}, pieces(text[to:], about))
	}
	if named := failedRun.FindStringSubmatch(text); named != nil {
		about = named[1]
	}
	if at := rerunAdvice.FindStringSubmatchIndex(text); at != nil && about != "" {
		return around(at[2], at[3], piece{text: "re-run it", link: runsPath + about})
	}
	for _, c := range controls {
		if at := c.phrase.FindStringSubmatchIndex(text); at != nil {
			path := c.path
			if len(at) > 4 {
				path += url.QueryEscape(text[at[4]:at[5]])
			}
			return around(at[2], at[3], piece{text: c.label, link: path})
		}
	}
	var all []piece
	for i, part := range strings.Split(text, "`") {
		all = append(all, piece{text: part, command: i%2 == 1})
	}
	return all
}

// A word before one of these verbs may be the name of a person, a resource or a branch.
var (
	namesVerbs = strings.Fields("asked declared froze has is needs overrode paused set settled stands wrote")
	pronouns   = strings.Fields("it there this that nothing nobody someone")
)

// sentence makes one of a reason. A first word that may be a name keeps its case.
func sentence(text string) string {
	first, rest, _ := strings.Cut(text, " ")
	second, _, _ := strings.Cut(rest, " ")
	isName := first == "stackrun" || (slices.Contains(namesVerbs, second) && !slices.Contains(pronouns, first)) ||
		strings.ContainsFunc(strings.TrimRight(first, ",;."), func(r rune) bool { return r < 'a' || r > 'z' })
	if first != "" && !isName {
		text = strings.ToUpper(text[:1]) + text[1:]
	}
	if text != "" && !strings.ContainsAny(text[len(text)-1:], ".?!") {
		text += "."
	}
	return text
}
