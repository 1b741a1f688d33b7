package browser

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/chromedp/chromedp"
	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3mem"
	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/api"
	"github.com/stackrun/stackrun/internal/api/auth"
	"github.com/stackrun/stackrun/internal/api/web"
	"github.com/stackrun/stackrun/internal/change"
	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/control/runners"
	"github.com/stackrun/stackrun/internal/forge/hosts"
	"github.com/stackrun/stackrun/internal/launch"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/objects"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/internal/secrets/files"
	"github.com/stackrun/stackrun/internal/store"
	"github.com/stackrun/stackrun/test/fakehost"
	"github.com/stackrun/stackrun/test/harness"
	"github.com/stackrun/stackrun/test/plane"
)

const sceneRepository = "acme/infra"

// scene is an installation within the test's process, on a fake GitHub where "writer" may write.
// Its API and its pages are served over HTTPS, through the Lambda function's handler. Its tasks
// run no Pulumi: each waits until the test plays its [runner].
type scene struct {
	*plane.Plane
	t       *testing.T
	host    *fakehost.Host
	repo    *harness.Repo
	server  *httptest.Server
	bucket  *objects.Bucket
	secrets files.Store
	// tasks have been started, and not claimed.
	tasks []launch.Task
	// writes counts each stack's, which makes its state's digest.
	writes   map[string]int
	chromium context.Context
}

func newScene(t *testing.T) *scene {
	s := &scene{t: t, host: fakehost.Start(t), bucket: startArtifacts(t), secrets: files.Store{Dir: t.TempDir()}, writes: map[string]int{}}
	var err error
	s.Plane, err = plane.Open(filepath.Join(t.TempDir(), "table.db"), sceneRepository, "")
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.Close()) })
	s.Artifacts = s.bucket
	s.connect()

	in := s.Installation()
	in.Concurrency = 100
	server := &api.Server{Store: s.Store, Installation: in, Secrets: s.secrets, Artifacts: s.bucket, Runners: &runners.Service{
		Store: s.Store, Installation: in, Hosts: s.Hosts, Secrets: s.secrets, KeepDiff: s.bucket.KeepDiff,
		Passphrase: func(context.Context, config.Profile) (string, error) { return "passphrase", nil },
	}}
	dashboard := &web.Dashboard{API: server.Handler(), Gate: auth.Gate{Store: s.Store, Installation: in}, Secret: s.secrets.Get}
	s.server = startFunctionURL(t, dashboard.Handler())
	key := sha256.Sum256(s.server.Certificate().RawSubjectPublicKeyInfo)
	s.chromium = startChromium(t, chromedp.Flag("ignore-certificate-errors-spki-list", base64.StdEncoding.EncodeToString(key[:])))
	return s
}

func startArtifacts(t *testing.T) *objects.Bucket {
	backend := s3mem.New()
	require.NoError(t, backend.CreateBucket("artifacts"))
	server := httptest.NewServer(gofakes3.New(backend).Server())
	t.Cleanup(server.Close)
	return objects.New(s3.New(s3.Options{
		BaseEndpoint: &server.URL, UsePathStyle: true, Region: "us-east-1", Credentials: credentials.NewStaticCredentialsProvider("test", "test", ""),
	}), "artifacts")
}

func (s *scene) connect() {
	in := s.Installation()
	for name, host := range in.Hosts {
		host.URL, host.Token, host.ReadToken = s.host.URL, "token", "token"
		in.Hosts[name] = host
	}
	s.repo = harness.NewRepo(s.t, s.host.Serve(config.GitHub, sceneRepository))
	s.Hosts = hosts.New(in, func(context.Context, string) (string, error) { return fakehost.Token, nil })
	handler, path, secret := s.Webhook()
	webhook := httptest.NewServer(handler)
	s.t.Cleanup(webhook.Close)
	s.host.Subscribe(webhook.URL+path, secret)
	s.host.Grant("writer")
}

// list writes stackrun.yaml, with entries such as "dir: app, stack: prod", and a project for each folder.
func (s *scene) list(entries ...string) {
	text := "stacks:\n"
	for _, entry := range entries {
		text += "  - {" + entry + "}\n"
		dir := regexp.MustCompile(`dir: ([\w-]+)`).FindStringSubmatch(entry)[1]
		s.repo.Write(dir+"/Pulumi.yaml", "name: "+dir+"\nruntime: yaml\n")
	}
	s.repo.Write("stackrun.yaml", text)
}

// push commits the work tree with a change in each of some folders, and returns the commit once stackrun has read it.
func (s *scene) push(message string, dirs ...string) string {
	for _, dir := range dirs {
		s.repo.Write(dir+"/code", message)
	}
	s.repo.Git("add", "--all")
	s.repo.Git("commit", "--quiet", "--allow-empty", "--message", message)
	s.repo.Push()
	s.host.Pushed(s.repo.Git("branch", "--show-current"))
	s.settle()
	return s.repo.Head()
}

// settle lets the handlers do all that is due. Nothing else does.
func (s *scene) settle() {
	s.t.Helper()
	tasks, err := s.Settle(s.t.Context())
	require.NoError(s.t, err)
	s.tasks = append(s.tasks, tasks...)
}

// last returns a stack's newest run.
func (s *scene) last(stack string) *lifecycle.Run {
	s.t.Helper()
	for run, err := range s.Store.History(s.t.Context(), stack) {
		require.NoError(s.t, err)
		return run
	}
	require.FailNow(s.t, stack+" has no run")
	return nil
}

// token returns one that lasts an hour, on some patterns or else on all stacks.
func (s *scene) token(person string, role config.Rank, stacks ...string) string {
	if len(stacks) == 0 {
		stacks = []string{config.AllStacks}
	}
	secret := auth.NewSecret()
	token := store.Token{Name: person, Rights: config.Rights{{Role: role, Stacks: stacks}}, Created: time.Now(), Expires: time.Now().Add(time.Hour)}
	require.NoError(s.t, s.Store.PutToken(s.t.Context(), secret, token))
	return secret
}

// client calls the API with a token.
func (s *scene) client(token string) protocol.Client {
	return protocol.Client{URL: s.server.URL, Token: token, Transport: s.server.Client().Transport}
}

// askAPI makes a request of the API that has to succeed, as an admin.
func askAPI[Out, In any](s *scene, path string, in In) Out {
	s.t.Helper()
	out, err := protocol.Send[Out](s.t.Context(), s.client(s.token("root", config.Admin)), http.MethodPost, path, in)
	require.NoError(s.t, err, path)
	s.settle()
	return out
}

// drift lets a check of a stack find a changed resource, and returns the check's page.
func (s *scene) drift(stack string) string {
	check := askAPI[protocol.Run](s, "/runs", protocol.NewRun{Stack: stack, Operation: lifecycle.Drift})
	s.claim(stack).finish(step(change.Update, "bucket"))
	return protocol.RunPage(check.ID)
}

// phone returns a browser of a phone's width, in which nobody is signed in.
func (s *scene) phone() *tab {
	b := openTab(s.chromium, s.t, s.server.URL, chromedp.WithNewBrowserContext())
	b.resize(phoneWidth)
	return b
}

// phoneOf returns a [scene.phone] that is signed in with a new [scene.token].
func (s *scene) phoneOf(person string, role config.Rank, stacks ...string) *tab {
	b := s.phone()
	b.open("/signin")
	b.signIn(s.token(person, role, stacks...))
	return b
}
