package checkout

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/lfs"
)

// Pulumi's images have no git-lfs, so the files that Git LFS keeps are fetched here.

const (
	// lfsBatch is as many objects as GitHub takes in one request.
	lfsBatch     = 100
	lfsDownloads = 8
)

// Unfetched is the error of a checkout that is whole but for some files in Git LFS. Each of
// those is a link to nowhere, so that no program takes a pointer for its content.
type Unfetched struct {
	Files []string
	cause error
}

func (u *Unfetched) Error() string {
	return fmt.Sprintf("these files are kept in Git LFS, and cannot be fetched: %s: %v; upload them with `git lfs push --all origin`, and check that the host's credential may read them",
		firstFew(u.Files), u.cause)
}

// fetchLFS puts its content in the place of each pointer file that is checked out.
func (c clone) fetchLFS(ctx context.Context, from source) error {
	pointers, err := c.pointers(ctx)
	if err != nil || len(pointers) == 0 {
		return err
	}
	if err := c.leaveOut(ctx, pointers); err != nil || len(pointers) == 0 {
		return err
	}
	server, cause := c.lfsServer(ctx, from)
	if cause == nil {
		for batch := range slices.Chunk(slices.Collect(maps.Keys(pointers)), lfsBatch) {
			cause = cmp.Or(cause, c.downloadLFS(ctx, server, batch, pointers))
		}
	}
	if cause == nil {
		return nil
	}
	left, err := c.pointers(ctx)
	files := slices.Sorted(slices.Values(slices.Concat(slices.Collect(maps.Values(left))...)))
	for _, name := range files {
		err = cmp.Or(err, c.unlink(name))
	}
	if err != nil {
		return err
	}
	return &Unfetched{files, cause}
}

func (c clone) unlink(name string) error {
	file := filepath.Join(c.dir, name)
	return errors.Join(os.Remove(file), os.Symlink("/not-fetched-from-git-lfs", file))
}

// leaveOut takes the files out of pointers that .lfsconfig tells every clone to do without.
func (c clone) leaveOut(ctx context.Context, pointers map[lfs.Pointer][]string) (err error) {
	matching := func(key string) (set bool, files []string) {
		patterns := strings.FieldsFunc(c.lfsSetting(ctx, key), func(r rune) bool { return r == ',' })
		for i, pattern := range patterns {
			patterns[i] = strings.TrimPrefix(strings.TrimSpace(pattern), "/")
		}
		if len(patterns) == 0 {
			return false, nil
		}
		listing, listErr := c.git(ctx, append([]string{"ls-files", "-z", "--"}, patterns...)...)
		err = cmp.Or(err, listErr)
		return true, slices.Sorted(strings.SplitSeq(listing, "\x00"))
	}
	limited, included := matching("lfs.fetchinclude")
	_, excluded := matching("lfs.fetchexclude")
	for pointer, names := range pointers {
		pointers[pointer] = slices.DeleteFunc(names, func(name string) bool {
			_, in := slices.BinarySearch(included, name)
			_, out := slices.BinarySearch(excluded, name)
			unwanted := out || (limited && !in)
			if unwanted {
				err = cmp.Or(err, c.unlink(name))
			}
			return unwanted
		})
	}
	maps.DeleteFunc(pointers, func(_ lfs.Pointer, names []string) bool { return len(names) == 0 })
	return err
}

// lfsSetting returns a key of .lfsconfig, or "".
func (c clone) lfsSetting(ctx context.Context, key string) string {
	value, _ := c.git(ctx, "config", "--no-includes", "--file", ".lfsconfig", key)
	return strings.TrimSpace(value)
}

// pointers returns the files that stand for each object.
func (c clone) pointers(ctx context.Context) (map[lfs.Pointer][]string, error) {
	listing, err := c.git(ctx, "ls-files", "-z", "--", ":(attr:filter=lfs)")
	pointers := map[lfs.Pointer][]string{}
	for name := range strings.SplitSeq(listing, "\x00") {
		file := filepath.Join(c.dir, name)
		if info, err := os.Lstat(file); err != nil || !info.Mode().IsRegular() || info.Size() > lfs.MaxPointerSize {
			continue
		}
		data, readErr := os.ReadFile(file)
		if pointer, isPointer := lfs.ParsePointer(data); isPointer {
			pointers[pointer] = append(pointers[pointer], name)
		}
		err = cmp.Or(err, readErr)
	}
	return pointers, err
}

// lfsServer returns the address of the batch API, with the headers that it needs.
func (c clone) lfsServer(ctx context.Context, from source) (lfs.Action, error) {
	own := lfs.Action{Href: strings.TrimSuffix(strings.TrimRight(from.URL, "/"), ".git") + ".git/info/lfs"}
	if from.Password != "" {
		own.Header = map[string]string{"Authorization": basic(from.Remote)}
	}
	plain := strings.NewReplacer(".git/info/lfs", "/info/lfs").Replace
	if named := strings.TrimRight(c.lfsSetting(ctx, "lfs.url"), "/"); named != "" && plain(named) != plain(own.Href) {
		// The repository chose this address, so it gets no credential.
		return lfs.Action{Href: named}, nil
	}
	if from.SSH == nil {
		return own, nil
	}
	return c.authenticateLFS(ctx, from)
}

// authenticateLFS asks an SSH server where its objects are, as git-lfs does.
func (c clone) authenticateLFS(ctx context.Context, from source) (server lfs.Action, err error) {
	address, _ := config.ParseGitAddress(from.URL)
	path := "'" + strings.ReplaceAll(strings.TrimPrefix(address.Path, "/"), "'", `'\''`) + "'"
	ssh := exec.CommandContext(ctx, "sh", "-c", `eval "$GIT_SSH_COMMAND" '"$@"'`, "ssh",
		"-p", cmp.Or(address.Port, "22"), "-l", cmp.Or(address.User, "git"), "--", strings.Trim(address.Host, "[]"), "git-lfs-authenticate "+path+" download")
	var complaint bytes.Buffer
	ssh.Env, ssh.Stderr = c.env, &complaint
	answer, err := ssh.Output()
	if err != nil {
		return server, fmt.Errorf("git-lfs-authenticate: %s (%w)", strings.TrimSpace(complaint.String()), err)
	}
	return server, json.Unmarshal(answer, &server)
}

func (c clone) downloadLFS(ctx context.Context, server lfs.Action, batch []lfs.Pointer, files map[lfs.Pointer][]string) error {
	wanted := lfs.Batch{Operation: "download"}
	for _, pointer := range batch {
		wanted.Objects = append(wanted.Objects, lfs.Object{Pointer: pointer})
	}
	body, _ := json.Marshal(wanted)
	ask := lfs.Action{Href: server.Href + "/objects/batch", Header: map[string]string{"Accept": lfs.MediaType, "Content-Type": lfs.MediaType}}
	maps.Copy(ask.Header, server.Header)
	var answer lfs.Batch
	if err := send(ctx, http.MethodPost, ask, body, func(r io.Reader) error { return json.NewDecoder(r).Decode(&answer) }); err != nil {
		return err
	}
	var downloads errgroup.Group
	downloads.SetLimit(lfsDownloads)
	for _, pointer := range batch {
		downloads.Go(func() error {
			i := slices.IndexFunc(answer.Objects, func(o lfs.Object) bool { return o.OID == pointer.OID })
			switch {
			case i < 0:
				return errors.New("the server says nothing of them")
			case answer.Objects[i].Error != nil:
				return fmt.Errorf("the server says %q", answer.Objects[i].Error.Message)
			}
			download := answer.Objects[i].Actions["download"]
			if download.Header == nil && sameServer(download.Href, server.Href) {
				download.Header = server.Header
			}
			return send(ctx, http.MethodGet, download, nil, func(r io.Reader) error { return c.replace(files[pointer], pointer, r) })
		})
	}
	return downloads.Wait()
}

func sameServer(a, b string) bool {
	first, firstErr := url.Parse(a)
	second, secondErr := url.Parse(b)
	return firstErr == nil && secondErr == nil && first.Scheme == second.Scheme && first.Host == second.Host
}

// send keeps an action's address out of its errors, as it may be signed.
func send(ctx context.Context, method string, action lfs.Action, body []byte, read func(io.Reader) error) error {
	request, err := http.NewRequestWithContext(ctx, method, action.Href, bytes.NewReader(body))
	if err != nil {
		return errors.New("the server's address is not valid")
	}
	for name, value := range action.Header {
		request.Header.Set(name, value)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return errors.Unwrap(err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answers %s", request.URL.Host, response.Status)
	}
	return read(response.Body)
}

// replace writes an object over its pointer files, once all of it has come and is right.
func (c clone) replace(names []string, pointer lfs.Pointer, content io.Reader) error {
	whole, err := os.CreateTemp(filepath.Join(c.dir, ".git"), "lfs")
	if err != nil {
		return err
	}
	defer os.Remove(whole.Name())
	defer whole.Close()
	err = lfs.Copy(whole, io.LimitReader(content, pointer.Size+1), pointer.OID)
	for _, name := range names {
		if err != nil {
			break
		}
		var file *os.File
		file, err = os.OpenFile(filepath.Join(c.dir, name), os.O_WRONLY|os.O_TRUNC, 0)
		if err == nil {
			_, err = io.Copy(file, io.NewSectionReader(whole, 0, pointer.Size))
			err = errors.Join(err, file.Close())
		}
	}
	return err
}
