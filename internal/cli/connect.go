package cli

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/stackrun/stackrun/internal/local"
	"github.com/stackrun/stackrun/internal/protocol"
)

// connection is an installation to talk to.
type connection struct {
	protocol.Client
	local bool
}

func (a *app) client() (protocol.Client, error) {
	if a.connection == nil {
		chosen, err := a.choose()
		if err != nil {
			return protocol.Client{}, err
		}
		a.connection = &chosen
	}
	return a.connection.Client, nil
}

// choose returns the instance that --dir names, else the environment's
// installation, else a running local instance, else the saved login. Of the last
// two the local one wins, since a mistake there costs least.
func (a *app) choose() (connection, error) {
	address, token := strings.TrimSpace(os.Getenv("STACKRUN_URL")), strings.TrimSpace(os.Getenv("STACKRUN_TOKEN"))
	job := actionsJob(address)
	switch {
	case a.dir != "" || (address == "" && token == ""):
	case token == "" && job == nil && os.Getenv("GITHUB_ACTIONS") == "true":
		return connection{}, usage("STACKRUN_TOKEN is empty, and this job may not ask GitHub for a token; give the job the permission `id-token: write`, or set STACKRUN_TOKEN")
	case address == "" || (token == "" && job == nil):
		// Falling back could send a command to an installation that it is not meant for.
		return connection{}, usage("only one of the two variables that choose an installation is set; set both STACKRUN_URL and STACKRUN_TOKEN, or neither")
	case !strings.HasPrefix(address, "https://") && !strings.HasPrefix(address, "http://"):
		return connection{}, usage("STACKRUN_URL must start with https:// or http://")
	case token == "":
		return connection{Client: protocol.Client{URL: address, Source: job}}, nil
	default:
		return connection{Client: protocol.Client{URL: address, Token: token}}, nil
	}
	saved, loginErr := readLogin()
	info, err := local.Find(a.dir)
	switch {
	case !errors.Is(err, os.ErrNotExist):
		if loginErr == nil && a.dir == "" {
			a.warn("Using the local instance, not the login to %s. Stop it to use the login.", saved.Installation)
		}
		return connection{protocol.Client{URL: info.URL, Token: info.Token}, true}, err
	case a.dir != "":
		return connection{}, usage("no local instance is running in %s; start one with `stackrun local --dir %[1]s`", a.dir)
	case errors.Is(loginErr, os.ErrNotExist):
		return connection{}, usage("no local instance is running and there is no login; start one with `stackrun local`, log in to an installation on AWS with `stackrun login`, or set STACKRUN_URL and STACKRUN_TOKEN")
	case loginErr != nil || time.Now().After(saved.Expires):
		return connection{}, usage("the login has expired or is damaged; run `stackrun login` again")
	default:
		return connection{Client: protocol.Client{URL: saved.URL, Token: saved.Token}}, nil
	}
}

func unreachable(c protocol.Client, err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return fmt.Errorf("cannot reach %s: %w; check the address, and that stackrun is running there", c.URL, failed.Err)
	}
	return err
}

// get reads from the API. query holds names and values; empty values are left out.
func get[Out any](ctx context.Context, a *app, path string, query ...string) (out Out, err error) {
	c, err := a.client()
	if err != nil {
		return out, err
	}
	values := url.Values{}
	for i := 0; i+1 < len(query); i += 2 {
		if query[i+1] != "" {
			values.Set(query[i], query[i+1])
		}
	}
	if len(values) > 0 {
		path += "?" + values.Encode()
	}
	for try := 1; ; try++ {
		out, err = protocol.Get[Out](ctx, c, path)
		if answer, ok := errors.AsType[*protocol.Error](err); !ok || !answer.Temporary() || try == 3 || ctx.Err() != nil {
			return out, unreachable(c, err)
		}
		time.Sleep(time.Duration(try) * 300 * time.Millisecond)
	}
}

func send[Out, In any](ctx context.Context, a *app, method, path string, in In) (out Out, err error) {
	c, err := a.client()
	if err != nil {
		return out, err
	}
	out, err = protocol.Send[Out](ctx, c, method, path, in)
	return out, unreachable(c, err)
}

func runPath(id string) string { return "/runs/" + url.PathEscape(id) }
