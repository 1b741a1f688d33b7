package web

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/stackrun/stackrun/internal/compare"
	front "github.com/stackrun/stackrun/internal/overview"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/internal/redact"
)

func compareLink(first, second string) string {
	return link("/compare", "first", first, "second", second)
}

func comparePage(v *visit) error {
	first, second := strings.TrimSpace(v.query("first")), strings.TrimSpace(v.query("second"))
	if first == "" || second == "" {
		return chooseToCompare(v, first+second)
	}
	brief := v.query("brief") != ""
	c, err := get[protocol.Comparison](v, "/comparison", "first", first, "second", second,
		"all", strconv.FormatBool(v.query("all") != ""), "brief", strconv.FormatBool(brief), "q", v.query("q"), "page", v.page())
	if err != nil {
		return err
	}
	return v.show(comparisonView(v, c, brief))
}

// commitsSource returns the address that a page asks for news while only its commits are awaited, or "".
func commitsSource(c protocol.Comparison) string {
	if c.Commits.State != compare.Counting {
		return ""
	}
	return link("/compare", "first", c.First.Name, "second", c.Second.Name, "brief", "true")
}

// chooseToCompare offers the other stacks of a stack's project.
func chooseToCompare(v *visit, stack string) error {
	if stack == "" {
		return v.show(compareChoice(v, stack, nil))
	}
	project := front.Project(stack)
	o, err := get[protocol.Overview](v, "/overview", "q", project+"/")
	if err != nil {
		return err
	}
	return v.show(compareChoice(v, stack, slices.DeleteFunc(o.Stacks, func(s protocol.PlacedStack) bool { return s.Project != project || s.Name == stack })))
}

// resourcesLink returns the first page of a comparison's resources, with or without those that do not really differ.
func resourcesLink(v *visit, c protocol.Comparison, all string) string {
	return link("/compare", "first", c.First.Name, "second", c.Second.Name, "q", v.query("q"), "all", all) + "#resources"
}

func kindTone(kind compare.Kind) tone {
	if kind.Real() {
		return warning
	}
	return plain
}

func kindWords(kind compare.Kind, c protocol.Comparison) string {
	return map[compare.Kind]string{
		compare.OnlyFirst: "only in " + c.First.Name, compare.OnlySecond: "only in " + c.Second.Name,
		compare.Different: "different", compare.Secret: "has secrets", compare.Expected: "as expected",
	}[kind]
}

func comparedValue(value json.RawMessage) string {
	if spelled := compare.Spell(value); spelled == redact.Mask {
		return spelled
	}
	return readable(value)
}
