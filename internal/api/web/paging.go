package web

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/stackrun/stackrun/internal/protocol"
)

// pager holds the links below a list. One that is empty is not shown.
type pager struct {
	back, backText string
	next, nextText string
	where          string
}

// with returns this page's address with one parameter changed.
func (v *visit) with(name, value string) string {
	query := v.r.URL.Query()
	query.Set(name, value)
	if value == "" {
		query.Del(name)
	}
	return strings.TrimSuffix(v.r.URL.EscapedPath()+"?"+query.Encode(), "?")
}

// page returns the number of the page that the visit asks for.
func (v *visit) page() string {
	page, _ := strconv.Atoi(v.query("page"))
	return strconv.Itoa(max(page, 1))
}

// pagerOf returns the links of a list that is divided into pages. They end with fragment.
func (v *visit) pagerOf(page, pages, skipped, shown, total int, fragment string) pager {
	p := pager{backText: "Previous", nextText: "Next", where: fmt.Sprintf("%d to %d of %d", skipped+1, skipped+shown, total)}
	if page > 1 {
		p.back = v.with("page", strconv.Itoa(page-1)) + fragment
	}
	if page < pages {
		p.next = v.with("page", strconv.Itoa(page+1)) + fragment
	}
	return p
}

// numbered returns the page of a whole list that the visit asks for.
func numbered[T any](v *visit, all []T, size int) ([]T, pager) {
	starts := []int{0}
	for start := size; start < len(all); start += size {
		starts = append(starts, start)
	}
	return pageOf(v, all, starts, "")
}

// pageOf is [numbered] for pages that begin at the given indexes. Its links end with fragment.
func pageOf[T any](v *visit, all []T, starts []int, fragment string) ([]T, pager) {
	asked, _ := strconv.Atoi(v.query("page"))
	last := len(starts)
	page := min(max(asked, 1), last)
	from, to := starts[page-1], len(all)
	if page < last {
		to = starts[page]
	}
	return all[from:to], v.pagerOf(page, last, from, to-from, len(all), fragment)
}

// searched reads a page of a list, newest first, of which the API says which page follows.
func searched[T any](v *visit, size int, path string, query ...string) ([]T, pager, error) {
	var next string
	path = link(path, append(query, "before", v.query("before"), "limit", strconv.Itoa(size))...)
	items, err := protocol.Get[[]T](v.r.Context(), v.api.NotingNext(&next), path)
	return items, olderPages(v, next), err
}

// olderPages returns the links of a list whose next page begins before an ID, or has none.
func olderPages(v *visit, next string) pager {
	p := pager{backText: "Newest", nextText: "Older"}
	if v.query("before") != "" {
		p.back = v.with("before", "")
	}
	if next != "" {
		p.next = v.with("before", next)
	}
	return p
}
