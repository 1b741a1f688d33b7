package schema

import "github.com/stackrun/stackrun/internal/config"

func taskKeys(t config.Task) Keys {
	return join(roleKeys(), awsProfileKeys(), Keys{
		"image":          keyOr(t.Image, "The container image to which stackrun adds its runner. It needs sh, git, pulumi and your programs' runtimes.", text()),
		"runtime":        keyOr(config.AllRuntimes, "The one language of the profile's programs. It chooses Pulumi's small image for that language instead of image, so that tasks start sooner.", oneOf(config.Runtimes...)),
		"architecture":   keyOr(t.Architecture, "The processor architecture of the profile's Fargate tasks.", oneOf("arm64", "amd64")),
		"cpu":            keyOr(t.CPU, "The CPU of each task, where 1024 is one vCPU.", oneOf(256, 512, 1024, 2048, 4096, 8192, 16384)),
		"memory":         key("The memory of each task, in MiB. Fargate has to allow it for the chosen cpu. It defaults to 4096, or to the nearest size that Fargate allows.", integer(512, 122880)),
		"disk":           keyOr(t.Disk, "The disk space of each task, in GiB.", integer(20, 200)),
		"subnets":        key("The IDs of your own subnets in which tasks run. By default they run in public subnets that stackrun creates.", list(text())),
		"securityGroups": key("The IDs of the security groups of tasks that run in your own subnets.", list(text())),
		"publicIp":       keyOr(false, "Whether tasks in your own subnets get a public IP address.", boolean()),
	})
}
