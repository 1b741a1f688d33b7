package schema

import (
	"math"

	"github.com/stackrun/stackrun/internal/config"
)

// Installation returns the schema of the installation file.
func Installation() *Schema {
	rules := policy(Keys{
		"repository": key("The repository that holds the pack. Without one, path is an absolute one in the runner's image.", text()),
		"ref":        key("The branch, tag or commit of that repository, in place of its default branch.", text()),
	})
	return file("stackrun's installation file", Keys{
		"name":          keyOr(config.DefaultName, "Names the stack and its resources. Up to 20 lower-case letters, digits and -.", text()),
		"hosts":         key("Git hosts, by a name of your choice.", named(host())),
		"repositories":  key("The repositories that may deploy: paths such as acme/infra, or mappings.", list(either(text(), repository()))),
		"profiles":      key("Sets of rights, and who may use them, by name.", named(profile(rules))),
		"secrets":       key("Secrets that are kept outside stackrun, by the names under which it knows them.", named(externalSecret())),
		"state":         key("An existing bucket for Pulumi's state, in place of a new one.", state()),
		"policy":        key("Policy for every stack.", rules),
		"notifications": key("Slack channels and webhooks that are told about runs, by a name of your choice.", named(notification())),
		"concurrency":   keyOr(config.DefaultConcurrency, "The most runs that have a task at once.", integer(1, 1000)),
		"alarmEmail":    key("An address to subscribe to the alarms.", text()),
		"artifactDays":  keyOr(90, "For how many days runs' logs and diffs are kept.", integer(1, 3650)),
		"logDays":       keyOr(30, "For how many days the functions' and runners' own logs are kept.", oneOf(1, 3, 5, 7, 14, 30, 60, 90, 180, 365, 731, 1827, 3653)),
		"signIn":        key("The OpenID Connect provider with which people sign in to the dashboard.", signIn()),
		"publicDiffs":   keyOr(false, "Lets whoever can read a pull request's comment open the whole diff that it links to, with no sign-in.", boolean()),
		"cloudWatch": key("The parts of monitoring that AWS charges for.", object(Keys{
			"metrics":   keyOr(true, "Publishes runs' queue wait, start time, duration and outcome as metrics.", boolean()),
			"dashboard": keyOr(true, "Makes a CloudWatch dashboard.", boolean()),
		})),
	})
}

func host() *Schema {
	return object(Keys{
		"type":          key("The product that the host runs, unless its name says that. git is any other server.", oneOf("github", "gitlab", "gitea", "forgejo", "git")),
		"url":           key("The address of its web pages, unless that is github.com or gitlab.com.", text()),
		"webhookSecret": key("Verifies deliveries.", secret()),
		"token":         key("Posts statuses and comments, and asks about pull requests.", secret()),
		"readToken":     key("Reads code. Runners get it, so it should be able to do nothing else.", secret()),
		"username":      key("Goes with readToken, on a host of type git.", text()),
		"app": key("A GitHub App, in place of both tokens.", object(Keys{
			"id":         key("The App's ID.", integer(1, math.MaxInt32)),
			"privateKey": key("The App's private key.", secret()),
		}, "id", "privateKey")),
		"ssh": key("Reads code over SSH, in place of readToken.", object(Keys{
			"url":        key("What comes before a repository's path, such as ssh://git@host:22.", text()),
			"key":        key("A private key with no passphrase. Runners get it.", secret()),
			"knownHosts": key("Lines of a known_hosts file, as ssh-keyscan prints them.", text()),
		}, "url", "key", "knownHosts")),
	})
}

func signIn() *Schema {
	return object(Keys{
		"issuer":       key("The provider's address, exactly as it spells it.", text()),
		"clientId":     key("The ID of the client that you registered for stackrun.", text()),
		"clientSecret": key("That client's secret, unless it is a public one.", secret()),
		"scopes":       key("Scopes to ask for besides openid and email.", list(text())),
		"groupsClaim":  keyOr("groups", "The claim of the ID token that lists a person's groups.", text()),
		"trustEmail":   keyOr(false, "Takes an address from a provider that never says whether it is verified.", boolean()),
		"session":      keyOr(config.SpellDuration(config.DefaultSession), "How long a browser stays signed in. From 1m to 30d.", duration()),
		"roles": key("Who has which role.", list(object(Keys{
			"role":   key("Each may do all that those before it may.", oneOf(config.Roles...)),
			"users":  key("Email addresses, or *@DOMAIN.", list(text())),
			"groups": key("Names of the provider's groups.", list(text())),
			"stacks": keyOr([]string{config.AllStacks}, "Patterns of the stacks on which they have it.", list(text())),
		}, "role"))),
	}, "issuer", "clientId", "roles")
}

func repository() *Schema {
	return object(Keys{
		"name": key("Its path on the host, such as acme/infra.", text()),
		"host": key("The name of its host, if there are several.", text()),
		"poll": keyOr(config.SpellDuration(config.DefaultPoll), "How often its refs are read in case a webhook was lost. From 1m to 24h.", duration()),
	}, "name")
}

func externalSecret() *Schema {
	return object(Keys{
		"parameter":      key("A name or an ARN in Parameter Store.", text()),
		"secretsManager": key("A name or an ARN in Secrets Manager.", text()),
		"key":            key("Picks one member of a value that is a JSON object.", text()),
	})
}

func state() *Schema {
	return object(Keys{
		"bucket": key("The bucket's name, without s3://.", text()),
		"prefix": key("The folder in it, such as teams/platform.", text()),
		"region": key("Its region, if that is not the installation's.", text()),
		"kmsKey": key("The ARN of the key that encrypts the bucket or its stacks' secrets.", text()),
		"layout": keyOr("projects", "flat is Pulumi's old layout, in which a stack is in no project's folder.", oneOf("projects", "flat")),
	})
}

func notification() *Schema {
	return object(Keys{
		"type":     key("The format, unless the entry's name says that.", oneOf(config.Slack, config.Webhook)),
		"url":      key("The secret that holds the address.", secret()),
		"secret":   key("The key that signs a webhook.", secret()),
		"stacks":   keyOr([]string{"**"}, "Patterns of the stacks that it hears of.", list(text())),
		"previews": keyOr(false, "Includes previews.", boolean()),
		"on": keyOr([]string{"awaiting_approval", "failed", "crashed", "drifted", "needs_attention"},
			"The topics that it hears of. emergency is always sent.", list(oneOf(config.Topics...))),
	}, "url")
}

func profile(rules *Schema) *Schema {
	p := config.NewProfile(config.DefaultProfile)
	return object(join(approvalKeys(), taskKeys(p.Task), Keys{
		"repositories":   keyOr(p.Repositories, "Patterns of the repositories that may use it.", list(text())),
		"branches":       key("Patterns of the branches that may deploy, in place of the default branch.", list(text())),
		"tags":           key("Patterns of the tags that may deploy.", list(text())),
		"commits":        keyOr(false, "Allows pinned commits, which need not be on any branch.", boolean()),
		"stacks":         keyOr(p.Stacks, "The project/stack patterns whose state it writes. Those of two profiles may not overlap.", list(text())),
		"read":           key("Further stacks that it reads: patterns, or another profile's name.", list(text())),
		"secrets":        keyOr(p.Secrets, "Patterns of the secrets that its stacks may use.", list(text())),
		"previewConfig":  key("Patterns of the secret config keys whose real values pull requests get, or all.", list(text())),
		"previewSecrets": key("Patterns of the secrets that pull requests get.", list(text())),
		"newStacks":      keyOr(false, "Lets a pull request preview a stack that it adds.", boolean()),
		"reviews":        keyOr(false, "Makes it the profile of review stacks.", boolean()),
		"passphrase":     key("A passphrase that you have, in place of one that stackrun makes.", secret()),
		"concurrency":    key("The most of its runs that have a task at once.", integer(1, 1000)),
		"staticAwsKeys":  keyOr(false, "Allows AWS keys in a stack's env.", boolean()),
		"approvalExpiry": key("The longest that a plan of its stacks can be approved. Up to 90d.", duration()),
		"policy":         key("Policy that is added to its stacks' own.", rules),
	}))
}

func taskKeys(t config.Task) Keys {
	role := object(Keys{
		"role":     key("The ARN of an existing role, which has to trust ecs-tasks.amazonaws.com.", text()),
		"policies": key("Managed policies for a role that stackrun makes: ARNs, or the names of AWS's own.", list(text())),
	})
	return Keys{
		"image":          keyOr(t.Image, "The base image. It needs sh, git, pulumi and your runtimes.", text()),
		"architecture":   keyOr(t.Architecture, "The tasks' processor.", oneOf("arm64", "amd64")),
		"cpu":            keyOr(t.CPU, "In 1/1024 of a vCPU.", oneOf(256, 512, 1024, 2048, 4096, 8192, 16384)),
		"memory":         key("In MiB, as Fargate allows it for the cpu. Unless it is set, the least.", integer(512, 122880)),
		"disk":           keyOr(t.Disk, "In GiB.", integer(20, 200)),
		"subnets":        key("The IDs of subnets of your own, in place of stackrun's public network.", list(text())),
		"securityGroups": key("The IDs of the security groups that go with subnets.", list(text())),
		"publicIp":       keyOr(false, "Gives tasks in your own subnets a public address.", boolean()),
		"preview":        key("The task role of runs that write nothing.", role),
		"apply":          key("The task role of runs that write.", role),
		"awsProfiles": key("Names by which programs reach other accounts.", named(object(Keys{
			"preview": key("The ARN of the role that previews assume.", text()),
			"apply":   key("The ARN of the role that other runs assume.", text()),
			"region":  key("The profile's region.", text()),
		}, "preview", "apply"))),
	}
}
