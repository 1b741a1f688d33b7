// Package remote is local mode's Git server. It serves bare repositories over
// Git's smart HTTP protocol with the git program, and makes one when it is first
// pushed to.
package remote

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/subtle"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// Push is what a push did to a repository.
type Push struct {
	Repository    string
	DefaultBranch string
	// Unborn is true while the default branch has no commit.
	Unborn bool
	// Refs are the full names of the refs that were created, moved or deleted.
	Refs []string
}

// Server serves /NAME.git/... from the folder Dir.
type Server struct {
	Dir string
	// PushToken and ReadToken are the passwords that can write and only read.
	PushToken, ReadToken string
	// Pushed is called before the client hears that its push is done. The lines
	// that it returns are shown there.
	Pushed func(ctx context.Context, push Push) []string

	// pushing lets a push be told by comparing the refs before and after it.
	pushing sync.Mutex

	mu sync.Mutex
	// capabilities holds each repository's greeting in protocol v2.
	capabilities map[string][]byte
}

const (
	uploadPack  = "git-upload-pack"
	receivePack = "git-receive-pack"
)

var (
	requestPath = regexp.MustCompile(`^/(.+?)(?:\.git)?/(info/refs|git-upload-pack|git-receive-pack)$`)
	validName   = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.-]{0,99}$`)
)

// Repositories returns the names of those that exist.
func (s *Server) Repositories() ([]string, error) {
	entries, err := os.ReadDir(s.Dir)
	var names []string
	for _, entry := range entries {
		if name, ok := strings.CutSuffix(entry.Name(), ".git"); ok {
			names = append(names, name)
		}
	}
	return names, err
}

// canonical returns the spelling under which a repository exists, if it does.
// Like other Git hosts, this one ignores case.
func (s *Server) canonical(name string) (string, bool) {
	names, _ := s.Repositories()
	if i := slices.IndexFunc(names, func(other string) bool { return strings.EqualFold(other, name) }); i >= 0 {
		return names[i], true
	}
	return name, false
}

// admit reports whether a request may use a service, and answers one that may not.
func (s *Server) admit(w http.ResponseWriter, r *http.Request, service string) bool {
	_, password, _ := r.BasicAuth()
	is := func(token string) bool { return subtle.ConstantTimeCompare([]byte(password), []byte(token)) == 1 }
	if is(s.PushToken) || (service == uploadPack && is(s.ReadToken)) {
		return true
	}
	w.Header().Set("WWW-Authenticate", `Basic realm="stackrun"`)
	http.Error(w, "use the git URL from local.json, which holds the credentials", http.StatusUnauthorized)
	return false
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if match := lfsPath.FindStringSubmatch(r.URL.Path); match != nil {
		s.serveLFS(w, r, match[1], match[2])
		return
	}
	match := requestPath.FindStringSubmatch(r.URL.Path)
	if match == nil {
		http.NotFound(w, r)
		return
	}
	service, advertise := match[2], match[2] == "info/refs"
	if advertise {
		service = r.URL.Query().Get("service")
	}
	if !s.admit(w, r, service) {
		return
	}
	name, exists := s.canonical(match[1])
	switch {
	case service != uploadPack && service != receivePack:
		http.Error(w, "only Git's smart protocol is served", http.StatusForbidden)
	case !validName.MatchString(name):
		http.Error(w, "a repository's name is up to 100 letters, digits, -, _ and .", http.StatusBadRequest)
	case !exists && service == uploadPack:
		http.Error(w, "no such repository; a push creates it", http.StatusNotFound)
	default:
		if err := s.serve(w, r, name, service, advertise); err != nil && r.Context().Err() == nil {
			slog.Warn("serving Git", "repository", name, "error", err)
			http.Error(w, err.Error(), http.StatusInternalServerError)
		}
	}
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request, name, service string, advertise bool) error {
	g := git{dir: filepath.Join(s.Dir, name+".git"), protocol: r.Header.Get("Git-Protocol")}
	command := strings.TrimPrefix(service, "git-")
	w.Header().Set("Cache-Control", "no-cache")
	if advertise {
		if err := s.create(r.Context(), g); err != nil {
			return err
		}
		w.Header().Set("Content-Type", "application/x-"+service+"-advertisement")
		_, _ = io.WriteString(w, packet("# service="+service+"\n")+flush)
		if service == uploadPack && g.protocol == "version=2" {
			return s.greet(r.Context(), g, w)
		}
		return g.run(r.Context(), nil, w, command, "--stateless-rpc", "--advertise-refs", ".")
	}
	body := io.Reader(r.Body)
	if r.Header.Get("Content-Encoding") == "gzip" {
		var err error
		if body, err = gzip.NewReader(body); err != nil {
			return err
		}
	}
	w.Header().Set("Content-Type", "application/x-"+service+"-result")
	if service == uploadPack {
		_ = http.NewResponseController(w).EnableFullDuplex()
		// Git has told the client itself, as of a commit that it lacks, and more would garble that.
		if err := g.run(r.Context(), body, w, command, "--stateless-rpc", "."); err != nil {
			slog.Debug("serving a fetch", "repository", name, "error", err)
		}
		return nil
	}
	// Once Git has taken a push it is announced, even if the client has gone.
	return s.receive(context.WithoutCancel(r.Context()), g, name, body, w)
}

// greet opens a fetch in protocol v2. That names no refs and so never changes, and a
// push is followed by three fetches.
func (s *Server) greet(ctx context.Context, g git, w io.Writer) error {
	s.mu.Lock()
	greeting := s.capabilities[g.dir]
	s.mu.Unlock()
	if greeting == nil {
		var output bytes.Buffer
		if err := g.run(ctx, nil, &output, "upload-pack", "--stateless-rpc", "--advertise-refs", "."); err != nil {
			return err
		}
		// A Git from before v2 answers with the refs.
		greeting = output.Bytes()
		if bytes.HasPrefix(greeting, []byte(packet("version 2\n"))) {
			s.mu.Lock()
			if s.capabilities == nil {
				s.capabilities = map[string][]byte{}
			}
			s.capabilities[g.dir] = greeting
			s.mu.Unlock()
		}
	}
	_, err := w.Write(greeting)
	return err
}

func (s *Server) create(ctx context.Context, g git) error {
	if _, err := os.Stat(filepath.Join(g.dir, "refs")); err == nil {
		return nil
	}
	s.pushing.Lock()
	defer s.pushing.Unlock()
	if err := os.MkdirAll(g.dir, 0o700); err != nil {
		return err
	}
	return g.run(ctx, nil, io.Discard, "init", "--bare", "--quiet", "--template=", "--initial-branch=main")
}

func (s *Server) receive(ctx context.Context, g git, name string, body io.Reader, w io.Writer) error {
	var report bytes.Buffer
	s.pushing.Lock()
	push, err := g.receive(ctx, body, &report)
	s.pushing.Unlock()
	if err != nil {
		return err
	}
	answer := report.String()
	push.Repository = name
	if len(push.Refs) > 0 {
		answer = withMessages(answer, s.Pushed(ctx, push))
	}
	_, err = io.WriteString(w, answer)
	return err
}

const flush = "0000"

func packet(content string) string { return fmt.Sprintf("%04x%s", len(content)+4, content) }

// withMessages adds lines to receive-pack's answer, on the side band that the
// client prints after "remote:". An answer without side bands is left alone.
func withMessages(answer string, lines []string) string {
	const report, progress = "\x01", "\x02"
	open, complete := strings.CutSuffix(answer, flush)
	if !complete || len(open) < 5 || (open[4:5] != report && open[4:5] != progress) {
		return answer
	}
	var messages strings.Builder
	for _, line := range lines {
		messages.WriteString(packet(fmt.Sprintf("%s%.2000s\n", progress, line)))
	}
	return open + messages.String() + flush
}

// git runs Git in one bare repository.
type git struct{ dir, protocol string }

func (g git) run(ctx context.Context, stdin io.Reader, stdout io.Writer, args ...string) error {
	cmd := exec.CommandContext(ctx, "git", append([]string{
		"-c", "uploadpack.allowFilter=true", "-c", "uploadpack.allowAnySHA1InWant=true",
		"-c", "receive.shallowUpdate=true", "-c", "receive.autoGC=false",
	}, args...)...)
	var stderr bytes.Buffer
	cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr = g.dir, stdin, stdout, &stderr
	// The user's own settings, such as a global hooks folder, are not the server's.
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "GIT_DIR=" + g.dir, "GIT_PROTOCOL=" + g.protocol}
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("git %s: %s (%w)", args[0], strings.TrimSpace(stderr.String()), err)
	}
	return nil
}
