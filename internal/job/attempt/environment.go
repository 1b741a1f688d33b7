package attempt

import (
	"os"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/internal/protocol"
)

// CredentialsVariable names the folder in which Pulumi stores its service's tokens.
const CredentialsVariable = "PULUMI_CREDENTIALS_PATH"

// allowed are the runner's variables that Git, Pulumi and programs get. A name
// that ends in * is a prefix.
//
// Static AWS keys and AWS_PROFILE are absent on purpose: the AWS SDKs would
// prefer them to the task role.
var allowed = []string{
	"PATH", "HOME", "USER", "LOGNAME", "TMPDIR", "TZ", "LANG", "LC_*", "XDG_*",
	"HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy",
	"SSL_CERT_FILE", "SSL_CERT_DIR", "GIT_SSL_CAINFO", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "AWS_CA_BUNDLE",
	"AWS_REGION", "AWS_DEFAULT_REGION", "AWS_CONTAINER_*", "AWS_EC2_METADATA_DISABLED", "AWS_ENDPOINT_URL*",
	"PULUMI_HOME", CredentialsVariable, "PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION", "PULUMI_PLUGIN_DOWNLOAD_URL_OVERRIDES",
	// Where an image keeps its language runtimes.
	"GOROOT", "GOPATH", "GOCACHE", "GOMODCACHE", "GOPROXY", "GOTOOLCHAIN",
	"JAVA_HOME", "DOTNET_*", "PYENV_ROOT", "FNM_*", "NVM_DIR",
	// The path and the boundary that a program gives to its IAM roles.
	"STACKRUN_ROLE_*",
	// The mark by which the task's processes are found.
	protocol.EnvAttempt,
}

// Environ returns the runner's variables that the processes which it starts may have.
func Environ() []string { return inherited(os.Environ()) }

// SharesMachine reports whether other tasks run beside this one and its home folder outlives it,
// as in local mode.
func SharesMachine() bool { return os.Getenv(protocol.EnvWorkDir) != "" }

// inherited returns the variables of environ that may be passed on.
func inherited(environ []string) []string {
	patterns := slices.Clone(allowed)
	for _, variable := range environ {
		if names, ok := strings.CutPrefix(variable, protocol.EnvPassEnv+"="); ok {
			patterns = append(patterns, strings.Split(names, ",")...)
		}
	}
	return slices.DeleteFunc(slices.Clone(environ), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return name == protocol.EnvClaimCode || !slices.ContainsFunc(patterns, func(pattern string) bool {
			prefix, open := strings.CutSuffix(pattern, "*")
			return name == pattern || (open && strings.HasPrefix(name, prefix))
		})
	})
}

// DropAWSSettings keeps the runner's own AWS calls to the variables that Pulumi
// gets, so that both are made as the same role.
func DropAWSSettings() {
	kept := Environ()
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") && !slices.Contains(kept, variable) {
			_ = os.Unsetenv(name)
		}
	}
}
