package installer

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
)

// deletePatience allows for functions in a VPC, whose network interfaces are slow to go.
const deletePatience = time.Hour

// Remove deletes the installation but for its data, once confirm has agreed. It can be run
// again after it has failed halfway.
func (i *Installer) Remove(ctx context.Context, confirm func() error) error {
	deployed, err := i.findStack(ctx)
	if err != nil {
		return err
	}
	if deployed == nil {
		i.printf("Account %s has no installation %s in %s. This removes the images and the functions' code that one may have left.", i.Account.ID, i.name(), i.region())
	} else {
		i.printf("This removes %s from account %s in %s: its functions, roles, network, alarms, CloudWatch logs and images.", i.name(), i.Account.ID, i.region())
		i.printKept()
	}
	if err := confirm(); err != nil {
		return err
	}
	if deployed != nil {
		if err := i.checkIdle(ctx); err != nil {
			return fmt.Errorf("nothing was removed: %w. %s", err, waitForTasks)
		}
		if err := i.deleteStack(ctx); err != nil {
			return err
		}
	}
	if err := errors.Join(i.deleteRepository(ctx), i.deleteBucket(ctx)); err != nil {
		return err
	}
	i.printf("Removed. The state and the passphrases are kept. Delete stackrun's webhooks on your Git host.")
	return nil
}

func (i *Installer) printKept() {
	in, place := i.Release.Installation, i.Account.ID+"-"+i.region()
	state := in.State.Bucket
	if state == "" {
		state = in.Name + "-state-" + place
	}
	i.printf(`
These stay, and a new installation of the same name takes them over:

  Pulumi's state               the bucket %[2]s
  Secrets and passphrases      the parameters under %[3]s
  The passphrases' copies      %[1]s/passphrase/* in Secrets Manager
  Runs, tokens and audit trail the table %[1]s-records
  The runs' logs and diffs     the bucket %[1]s-artifacts-%[4]s

Without the passphrases, nobody can read the secrets in your stacks' state.
What your stacks deployed is not touched, and the permissions boundaries of their roles stay.
`, in.Name, state, in.SecretParameter(""), place)
}

func (i *Installer) deleteStack(ctx context.Context) error {
	client, name := cloudformation.NewFromConfig(i.Account.AWS), new(i.name())
	if _, err := client.DeleteStack(ctx, &cloudformation.DeleteStackInput{StackName: name}); err != nil {
		return fmt.Errorf("deleting the CloudFormation stack %s: %w", *name, err)
	}
	i.printf("Waiting for CloudFormation to delete the stack.")
	waiter := cloudformation.NewStackDeleteCompleteWaiter(client, func(o *cloudformation.StackDeleteCompleteWaiterOptions) {
		o.MinDelay, o.MaxDelay = 5*time.Second, 20*time.Second
	})
	if err := waiter.Wait(ctx, &cloudformation.DescribeStacksInput{StackName: name}, deletePatience); err != nil {
		return fmt.Errorf("the stack was not deleted (%w); `aws cloudformation describe-stack-events --stack-name %s` says why, and you can then remove it again", err, *name)
	}
	return nil
}
