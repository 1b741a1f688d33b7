package api

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/control/runners"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/objects"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/internal/store"
)

// cacheCaller is a run that has been claimed.
type cacheCaller struct {
	client protocol.Client
	path   string
}

var cacheEntry = protocol.CacheEntry{Kind: protocol.CachePlugins, Key: strings.Repeat("a", 64)}

// cacheServer returns a way to start runs under a profile that shares the secret "shared" with previews.
func cacheServer(t *testing.T) (*store.Store, func(stack string, settings config.Stack, merge *lifecycle.Merge) cacheCaller) {
	records, unused := serve(t)
	// It only signs.
	signer := s3.New(s3.Options{BaseEndpoint: &unused, UsePathStyle: true, Region: "us-east-1", Credentials: credentials.NewStaticCredentialsProvider("a", "b", "")})
	service := &runners.Service{Store: records, Installation: &config.Installation{Profiles: map[string]config.Profile{"team": {PreviewSecrets: []string{"shared"}}}}}
	server := httptest.NewServer((&Server{Store: records, Runners: service, Artifacts: objects.New(signer, "bucket")}).Handler())
	t.Cleanup(server.Close)
	return records, func(stack string, settings config.Stack, merge *lifecycle.Merge) cacheCaller {
		revision := &lifecycle.Revision{Merge: merge}
		settings.Profile = "team"
		revision.Target.Settings = settings
		_, err := records.ObserveStack(t.Context(), "a/b", stack, lifecycle.Observation{}, func(string) bool { return false })
		require.NoError(t, err)
		state, err := records.UpdateStack(t.Context(), stack, func(s *lifecycle.State) error {
			s.Observe(lifecycle.Observation{Number: 1, Revision: revision})
			return nil
		})
		require.NoError(t, err)
		a := *state.Runs[0].Current()
		_, err = records.UpdateStack(t.Context(), stack, func(s *lifecycle.State) error {
			_, err := s.Claim(a.ID, a.Code, store.HashToken("token"), "task")
			return err
		})
		require.NoError(t, err)
		return cacheCaller{protocol.Client{URL: server.URL, Token: "token"}, "/attempts/" + a.ID + "/cache/"}
	}
}

// object returns the object for which the API signs a URL.
func (c cacheCaller) object(t *testing.T, route string, body any) string {
	target, err := protocol.Send[protocol.UploadTarget](t.Context(), c.client, http.MethodPost, c.path+route, body)
	require.NoError(t, err)
	object, _, _ := strings.Cut(target.URL, "?")
	return object
}

func (c cacheCaller) reads(t *testing.T) string {
	return c.object(t, "downloads", protocol.CacheRead{CacheEntry: cacheEntry, Remember: true})
}

func TestTheServerDecidesWhoWritesTheCache(t *testing.T) {
	records, start := cacheServer(t)
	for stack, merge := range map[string]*lifecycle.Merge{"app/deployed": nil, "app/review": {}} {
		c := start(stack, config.Stack{}, merge)
		// The folder of a stack keeps out what any stack of the profile could once write.
		require.Regexp(t, "/bucket/cache/team/[0-9a-f]{32}/plugins-"+cacheEntry.Key, c.reads(t))
		record, err := records.Stack(t.Context(), stack)
		require.NoError(t, err)
		require.Equal(t, merge == nil, record.CacheKeys["plugins"] == cacheEntry.Key)

		write := func(entry protocol.CacheEntry, size int64) int {
			return status(t, c.client.URL, c.client.Token, http.MethodPost, c.path+"uploads", protocol.CacheWrite{CacheEntry: entry, Size: size})
		}
		require.Equal(t, map[bool]int{true: http.StatusOK, false: http.StatusForbidden}[merge == nil], write(cacheEntry, 1))
		require.Equal(t, http.StatusUnprocessableEntity, write(cacheEntry, protocol.MaxCacheSize+1))
		require.Equal(t, http.StatusUnprocessableEntity, write(protocol.CacheEntry{Kind: cacheEntry.Kind, Key: "../other/" + cacheEntry.Key}, 1))
	}
}

func TestWhatAStackWritesReachesOnlyItselfAndPreviewsWithItsCredentials(t *testing.T) {
	_, start := cacheServer(t)
	secret := func(name string) map[string]config.Value { return map[string]config.Value{"TOKEN": {Secret: name}} }
	for name, c := range map[string]struct {
		settings config.Stack
		shared   bool
	}{
		"plain":      {config.Stack{}, true},
		"shared":     {config.Stack{Setup: config.Setup{InstallEnv: secret("shared")}}, true},
		"config":     {config.Stack{Config: secret("withheld")}, true},
		"installEnv": {config.Stack{Setup: config.Setup{InstallEnv: secret("withheld")}}, false},
		"env":        {config.Stack{Env: secret("withheld")}, false},
		"file":       {config.Stack{Setup: config.Setup{Files: map[string]string{".npmrc": "withheld"}}}, false},
		"hook":       {config.Stack{Setup: config.Setup{Hooks: map[config.Stage][]string{config.BeforeInstall: {"sign in"}}}}, false},
	} {
		preview := start(lifecycle.RecordID{Stack: name + "/dev", Repository: "a/b", Pull: "1"}.String(), c.settings, &lifecycle.Merge{})
		deploy := start(name+"/dev", c.settings, nil)
		written := deploy.object(t, "uploads", protocol.CacheWrite{CacheEntry: cacheEntry, Size: 1})
		require.Equal(t, written, deploy.reads(t), name)
		require.NotEqual(t, written, start(name+"/prod", c.settings, nil).reads(t), name)
		require.Equal(t, c.shared, written == preview.reads(t), name)
	}
}
