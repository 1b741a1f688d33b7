package checkout

import (
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/forge"
)

// source is where a clone comes from.
type source struct {
	forge.Remote
	// submodule is true when a repository chose the address, and not the operator.
	submodule bool
}

// gitEnv returns Git's environment. A password is in no file and no command line.
func gitEnv(env []string, from source) []string {
	// Some of Git's messages are read here, so they must not be translated.
	env = append(slices.Clip(env), "GIT_TERMINAL_PROMPT=0", "GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_ALLOW_PROTOCOL=http:https:ssh", "LC_ALL=C", "GIT_LFS_SKIP_SMUDGE=1")
	settings := [][2]string{
		{"credential.helper", ""}, {"maintenance.auto", "false"},
		// One pack is quicker to write than its objects, and no checkout outlives a crash.
		{"fetch.unpackLimit", "1"}, {"core.fsync", "none"},
	}
	switch {
	case from.Password == "":
	case from.submodule:
		// Git sends an extra header on to wherever it is redirected, but asks a helper
		// only about the server that the helper is for.
		server, _ := config.ParseGitAddress(from.URL)
		server.Path = ""
		env = append(env, "STACKRUN_GIT_USERNAME="+from.Username, "STACKRUN_GIT_PASSWORD="+from.Password)
		settings = append(settings, [2]string{
			"credential." + server.String() + ".helper", `!printf 'username=%s\npassword=%s\n' "$STACKRUN_GIT_USERNAME" "$STACKRUN_GIT_PASSWORD"; :`,
		})
	default:
		settings = append(settings, [2]string{"http." + from.URL + ".extraHeader", "Authorization: " + basic(from.Remote)})
	}
	for i, setting := range settings {
		env = append(env, fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", i, setting[0]), fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", i, setting[1]))
	}
	return append(env, fmt.Sprint("GIT_CONFIG_COUNT=", len(settings)))
}

func basic(remote forge.Remote) string {
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(remote.Username+":"+remote.Password))
}

// writeKeys puts what the ssh program needs in a new folder, for the caller to remove.
func writeKeys(key *forge.SSHKey) (string, error) {
	if _, err := exec.LookPath("ssh"); err != nil {
		return "", errors.New("ssh is not on PATH; use a runner image that has it (Debian's openssh-client), or read the host over HTTPS")
	}
	// The program reports a key that it cannot use as one that the server refused.
	if _, err := key.Signer(); err != nil {
		return "", err
	}
	dir, err := os.MkdirTemp("", "stackrun-ssh-")
	if err != nil {
		return "", err
	}
	err = errors.Join(os.WriteFile(filepath.Join(dir, "key"), key.File(), 0o600),
		os.WriteFile(filepath.Join(dir, "known_hosts"), []byte(key.KnownHosts+"\n"), 0o600))
	if err != nil {
		return "", errors.Join(err, os.RemoveAll(dir))
	}
	return dir, nil
}

// sshEnv makes the ssh program use the files in keys, and nothing of the user's or
// the machine's. The folder goes by a variable so that the shell never parses it.
func sshEnv(keys string) []string {
	command := `ssh -F /dev/null -o "IdentityFile=\"$STACKRUN_SSH/key\"" -o "UserKnownHostsFile=\"$STACKRUN_SSH/known_hosts\""`
	for _, option := range []string{
		"GlobalKnownHostsFile=/dev/null", "StrictHostKeyChecking=yes", "UpdateHostKeys=no", "CheckHostIP=no",
		"IdentitiesOnly=yes", "IdentityAgent=none", "PreferredAuthentications=publickey", "BatchMode=yes",
		"ConnectTimeout=30", "ServerAliveInterval=30", "LogLevel=ERROR",
	} {
		command += " -o " + option
	}
	return []string{"STACKRUN_SSH=" + keys, "GIT_SSH_COMMAND=" + command, "GIT_SSH_VARIANT=ssh"}
}

// explainSSH replaces the ssh program's advice, which is about files that are gone.
func explainSSH(err error, url string) error {
	switch {
	case err == nil:
		return nil
	case strings.Contains(err.Error(), "Host key verification failed"):
		return forge.WrongHostKey(url)
	case strings.Contains(err.Error(), "Permission denied ("):
		return forge.KeyRefused(url)
	default:
		return err
	}
}
