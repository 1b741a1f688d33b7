// Package installer puts a release into an AWS account, and takes it out again. It owns the
// two things that have to exist before the CloudFormation stack can: the runner's ECR
// repository and the bucket of the functions' code. The CDK's CLI deploys the stack.
package installer

import (
	"fmt"
	"io"
	"strings"

	"github.com/stackrun/stackrun/infra/release"
	"github.com/stackrun/stackrun/internal/account"
)

// CDKVersion is the version of the CDK's CLI that reads this release's templates.
const CDKVersion = "2.1149.0"

// Installer acts on one installation with a person's own credentials.
type Installer struct {
	Account *account.Account
	Release *release.Release
	// Synth writes a release's template into a folder.
	Synth func(r *release.Release, dir string) error
	// CDK is the command that starts the CDK's CLI, and CLI the one that starts stackrun's.
	CDK []string
	CLI string
	Out io.Writer
}

func (i *Installer) name() string   { return i.Release.Installation.Name }
func (i *Installer) region() string { return i.Account.AWS.Region }
func (i *Installer) bucket() string { return i.Release.AssetsBucket(i.Account.ID, i.region()) }

func (i *Installer) partition() string {
	partition, _, _ := strings.Cut(strings.TrimPrefix(i.Account.Caller, "arn:"), ":")
	return partition
}

func (i *Installer) printf(format string, args ...any) {
	_, _ = fmt.Fprintf(i.Out, format+"\n", args...)
}
