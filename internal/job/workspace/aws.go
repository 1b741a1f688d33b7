package workspace

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/job/attempt"
	"github.com/stackrun/stackrun/internal/protocol"
)

const (
	envAWSConfig = "AWS_CONFIG_FILE"
	envBackend   = "PULUMI_BACKEND_URL"
)

// inheritedBy returns the runner's variables that a job's processes get. ECS sets the task's
// region in two of them, which every AWS SDK prefers to the region of an AWS profile.
func inheritedBy(job protocol.Job) []string {
	return slices.DeleteFunc(attempt.Environ(), func(variable string) bool {
		return job.ProfileRegions && (strings.HasPrefix(variable, "AWS_REGION=") || strings.HasPrefix(variable, "AWS_DEFAULT_REGION="))
	})
}

// stateURL returns the backend as a task has to open it. Only the task's role may use the
// installation's bucket, whichever AWS profile the stack chooses.
func stateURL(job protocol.Job) string {
	if job.AWSConfig == "" {
		return job.Backend
	}
	return job.BackendAs(config.TaskRoleProfile)
}

// writeAWSConfig puts a job's AWS profiles in a folder, and returns the variables that lead there.
func writeAWSConfig(job protocol.Job, dir string) ([]string, error) {
	if job.AWSConfig == "" {
		return nil, nil
	}
	file := filepath.Join(dir, "aws-config")
	return []string{envAWSConfig + "=" + file}, os.WriteFile(file, []byte(job.AWSConfig), 0o600)
}

// leaveAWSConfig is for a hook that brings its own config file, in which the task role's
// section does not exist. A preview that has moved to a copy of the state stays there.
func (w *Workspace) leaveAWSConfig() {
	if w.Getenv(envBackend) == stateURL(w.Job) {
		w.Pulumi.Setenv(envBackend, w.Job.Backend)
	}
}
