//go:build real

package real

import (
	"compress/gzip"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
)

// service is as much of Pulumi Cloud as the real CLI needs to deploy, after the types of
// Pulumi's own client. An update holds its stack until it is completed or cancelled, and
// its lease never ends.
type service struct {
	token string

	mu sync.Mutex
	// stacks holds the updates that have begun on each stack, of which the first is its creation.
	stacks  map[string][]*update
	updates map[string]*update
	// outage is how many of stackrun's own calls are yet to fail. Those of Pulumi do not.
	outage int
}

type update struct {
	apitype.UpdateInfo
	id    string
	state apitype.UntypedDeployment
}

// call is a request, with the stack and the update that it names.
type call struct {
	*http.Request
	w       http.ResponseWriter
	stack   string
	history []*update
	update  *update
}

func (c call) latest() *update { return c.history[len(c.history)-1] }

func (c call) refuse(code int, message string) {
	c.w.WriteHeader(code)
	reply(c, apitype.ErrorResponse{Code: code, Message: message})
}

func reply[T any](c call, value T) { _ = json.NewEncoder(c.w).Encode(value) }

// body reports false if the client has died as it sent that.
func body[T any](c call) (value T, whole bool) {
	if c.Header.Get("Content-Encoding") == "gzip" {
		var err error
		if c.Body, err = gzip.NewReader(c.Body); err != nil {
			return value, false
		}
	}
	whole = json.NewDecoder(c.Body).Decode(&value) == nil
	return value, whole
}

func startService(*testing.T) server {
	return func(t *testing.T) place {
		_, p := newService(t)
		return p
	}
}

func newService(t *testing.T) (*service, place) {
	s := &service{token: "pul-" + rand.Text(), stacks: map[string][]*update{}, updates: map[string]*update{}}
	served := httptest.NewServer(s.routes())
	t.Cleanup(served.Close)
	return s, place{url: served.URL, variable: "PULUMI_ACCESS_TOKEN", credential: s.token, locks: s.running}
}

func (s *service) running() (count int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, u := range s.updates {
		if u.Result == apitype.InProgressResult {
			count++
		}
	}
	return count
}

func (s *service) routes() http.Handler {
	const stack = "/api/stacks/acme/{project}/{stack}"
	const anUpdate = stack + "/update/{id}"
	always := func(text string) func(call) { return func(c call) { reply(c, json.RawMessage(text)) } }
	mux := http.NewServeMux()
	for pattern, answer := range map[string]func(call){
		"GET /api/user":                       always(`{"githubLogin": "someone", "organizations": [{"githubLogin": "acme"}]}`),
		"GET /api/user/organizations/default": always(`{"gitHubLogin": "acme"}`),
		"GET /api/capabilities":               always(`{"capabilities": []}`),
		"POST /api/stacks/acme/{project}":     s.create,
		"GET " + stack:                        describe,
		"DELETE " + stack:                     func(c call) { delete(s.stacks, c.stack) },
		"GET " + stack + "/export":            func(c call) { reply(c, c.latest().state) },
		"GET " + stack + "/export/{version}":  exportVersion,
		"POST " + stack + "/import":           s.load,
		"GET " + stack + "/updates":           list,
		"GET " + stack + "/updates/latest":    describeLatest,
		"POST " + stack + "/encrypt":          encrypt,
		"POST " + stack + "/decrypt":          decrypt,
		"POST " + stack + "/batch-decrypt":    decryptAll,
		"POST " + stack + "/{kind}":           s.announce,
		"POST " + anUpdate:                    s.start,
		"GET " + anUpdate:                     always(`{"status": "succeeded"}`),
		"PATCH " + anUpdate + "/checkpoint":   store,
		"POST " + anUpdate + "/events/batch":  always(`{}`),
		"POST " + anUpdate + "/renew_lease":   always(`{"token": "` + s.token + `"}`),
		"POST " + anUpdate + "/complete":      complete,
		"POST " + anUpdate + "/cancel":        func(c call) { c.update.Result = apitype.FailedResult },
		"/":                                   func(c call) { c.refuse(http.StatusNotFound, "no such route: "+c.Method+" "+c.URL.Path) },
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			s.mu.Lock()
			defer s.mu.Unlock()
			w.Header().Set("Content-Type", "application/json")
			name := r.PathValue("project") + "/" + r.PathValue("stack")
			c := call{r, w, name, s.stacks[name], s.updates[r.PathValue("id")]}
			switch {
			case !strings.HasSuffix(r.Header.Get("Authorization"), "token "+s.token):
				c.refuse(http.StatusUnauthorized, "Unauthorized")
			case s.outage > 0 && !strings.HasPrefix(r.UserAgent(), "pulumi-cli"):
				s.outage--
				c.refuse(http.StatusBadGateway, "Bad Gateway")
			case (r.PathValue("stack") != "" && c.history == nil) || (r.PathValue("id") != "" && c.update == nil):
				c.refuse(http.StatusNotFound, "Not Found")
			default:
				answer(c)
			}
		})
	}
	return mux
}

func (s *service) create(c call) {
	if request, whole := body[apitype.CreateStackRequest](c); whole {
		first := &update{state: apitype.UntypedDeployment{Version: 3, Deployment: []byte("{}")}}
		if request.State != nil {
			first.state = *request.State
		}
		s.stacks[c.stack+request.StackName] = []*update{first}
		reply(c, apitype.CreateStackResponse{})
	}
}

func describe(c call) {
	project, name, _ := strings.Cut(c.stack, "/")
	latest := c.latest()
	stack := apitype.Stack{OrgName: "acme", ProjectName: project, StackName: tokens.QName(name), ActiveUpdate: latest.id, Version: latest.Version}
	if latest.Result == apitype.InProgressResult {
		stack.CurrentOperation = &apitype.OperationStatus{Kind: latest.Kind, Author: "someone", Started: latest.StartTime}
	}
	reply(c, stack)
}

func describeLatest(c call) {
	reply(c, struct {
		Info     apitype.UpdateInfo `json:"info"`
		UpdateID string             `json:"updateID"`
	}{c.latest().UpdateInfo, c.latest().id})
}

func list(c call) {
	var history apitype.GetHistoryResponse
	for _, u := range slices.Backward(c.history[1:]) {
		history.Updates = append(history.Updates, u.UpdateInfo)
	}
	reply(c, history)
}

func exportVersion(c call) {
	if version, _ := strconv.Atoi(c.PathValue("version")); version > 0 && version < len(c.history) {
		reply(c, c.history[version].state)
	} else {
		c.refuse(http.StatusNotFound, "no such version")
	}
}

func (s *service) newUpdate(kind apitype.UpdateKind, message string) *update {
	u := &update{id: rand.Text(), UpdateInfo: apitype.UpdateInfo{Kind: kind, Message: message, StartTime: time.Now().Unix()}}
	s.updates[u.id] = u
	return u
}

func (s *service) announce(c call) {
	if request, whole := body[apitype.UpdateProgramRequest](c); whole {
		reply(c, apitype.UpdateProgramResponse{UpdateID: s.newUpdate(apitype.UpdateKind(c.PathValue("kind")), request.Metadata.Message).id})
	}
}

// begin makes an update the stack's next version, unless another is running.
func (s *service) begin(c call, u *update) bool {
	if c.latest().Result == apitype.InProgressResult {
		c.refuse(http.StatusConflict, "Another update is currently in progress.")
		return false
	}
	u.Result, u.Version, u.state = apitype.InProgressResult, len(c.history), c.latest().state
	s.stacks[c.stack] = append(c.history, u)
	return true
}

func (s *service) start(c call) {
	if c.update.Kind == apitype.PreviewUpdate || s.begin(c, c.update) {
		reply(c, apitype.StartUpdateResponse{Version: c.update.Version, Token: s.token})
	}
}

func (s *service) load(c call) {
	u := s.newUpdate(apitype.StackImportUpdate, "")
	if state, whole := body[apitype.UntypedDeployment](c); whole && s.begin(c, u) {
		u.state, u.Result = state, apitype.SucceededResult
		reply(c, apitype.ImportStackResponse{UpdateID: u.id})
	}
}

func store(c call) {
	if c.update.Result != apitype.InProgressResult {
		c.refuse(http.StatusForbidden, "The provided update token has expired.")
	} else if request, whole := body[apitype.PatchUpdateCheckpointRequest](c); whole {
		c.update.state = apitype.UntypedDeployment{Version: request.Version, Features: request.Features, Deployment: request.Deployment}
	}
}

func complete(c call) {
	if request, whole := body[apitype.CompleteUpdateRequest](c); whole {
		c.update.Result = apitype.UpdateResult(request.Status)
	}
}

// The service's ciphertext is the plaintext, backwards.
func reversed(text []byte) []byte {
	text = slices.Clone(text)
	slices.Reverse(text)
	return text
}

func encrypt(c call) {
	request, _ := body[apitype.EncryptValueRequest](c)
	reply(c, apitype.EncryptValueResponse{Ciphertext: reversed(request.Plaintext)})
}

func decrypt(c call) {
	request, _ := body[apitype.DecryptValueRequest](c)
	reply(c, apitype.DecryptValueResponse{Plaintext: reversed(request.Ciphertext)})
}

func decryptAll(c call) {
	request, _ := body[apitype.BatchDecryptRequest](c)
	plaintexts := map[string][]byte{}
	for _, ciphertext := range request.Ciphertexts {
		plaintexts[base64.StdEncoding.EncodeToString(ciphertext)] = reversed(ciphertext)
	}
	reply(c, apitype.BatchDecryptResponse{Plaintexts: plaintexts})
}
