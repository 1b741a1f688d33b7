package checkout

import (
	"context"
	"fmt"
	"strings"

	"github.com/stackrun/stackrun/internal/forge"
)

// Merge names the commits of a merge, and refs that lead to them. Fork is their merge base.
// With only a head, it stands for that commit.
type Merge struct{ Base, BaseRef, Fork, Head, HeadRef string }

// Conflict is a merge that needs a person.
type Conflict struct{ Files []string }

func (c *Conflict) Error() string { return firstFew(c.Files) }

// firstFew lists the first few files.
func firstFew(files []string) string {
	const most = 10
	if len(files) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(files[:most], ", "), len(files)-most)
	}
	return strings.Join(files, ", ")
}

// Merged checks out what merging would give. Naming the merge base spares it all history.
// A checkout that is in dir already is brought up to date.
func Merged(ctx context.Context, dir string, env []string, remote forge.Remote, m Merge) error {
	return withClone(ctx, dir, env, source{Remote: remote}, func(c clone) error { return c.merge(ctx, m) })
}

func (c clone) merge(ctx context.Context, m Merge) (err error) {
	if m.Fork == m.Base {
		if err := c.fetch(ctx, m.Head, m.HeadRef); err != nil {
			return err
		}
		return c.checkOut(ctx, m.Head)
	}
	// Most servers hand out all three at once.
	if c.fetchTips(ctx, m.Base, m.Head, m.Fork) != nil {
		for _, wanted := range [][2]string{{m.Base, m.BaseRef}, {m.Head, m.HeadRef}, {m.Fork, ""}} {
			if err == nil {
				err = c.fetch(ctx, wanted[0], wanted[1])
			}
		}
	}
	if err == nil {
		err = c.checkOut(ctx, m.Base)
	}
	if err != nil {
		return err
	}
	// Unlike merge-tree's --merge-base, every version of Git has this.
	if _, err = c.git(ctx, "merge-recursive", m.Fork, "--", "HEAD", m.Head); err != nil {
		if files, _ := c.git(ctx, "diff", "--name-only", "--diff-filter=U", "-z"); files != "" {
			return &Conflict{strings.Split(strings.TrimSuffix(files, "\x00"), "\x00")}
		}
	}
	return err
}
