package config

import (
	"fmt"
	"strconv"
)

const (
	pulumiImages = "public.ecr.aws/pulumi/"
	// imageVersion is the version of Pulumi that stackrun is tested with.
	imageVersion = "3.277.0"

	// DefaultImage is Pulumi's own image with every language.
	DefaultImage = pulumiImages + "pulumi:" + imageVersion + "-nonroot"
	// AllRuntimes is the runtime that stands for [DefaultImage].
	AllRuntimes = "all"
)

// Runtimes are the choices of a profile's runtime.
var Runtimes = []string{AllRuntimes, "nodejs", "python", "go", "dotnet", "java", "yaml"}

// smallImage returns Pulumi's image for one language.
func smallImage(runtime string) string {
	if runtime == "yaml" {
		runtime = "base"
	}
	return pulumiImages + "pulumi-" + runtime + ":" + imageVersion
}

// Task is what a profile's tasks are made of on AWS.
type Task struct {
	// Image is the base to which the runner is added.
	Image string
	// Architecture is arm64 or amd64.
	Architecture string
	// CPU is in 1/1024 of a vCPU, Memory in MiB and Disk in GiB.
	CPU, Memory, Disk int
	// Subnets and SecurityGroups are empty for the installation's own public network.
	Subnets, SecurityGroups []string
	PublicIP                bool
	Preview, Apply          Role
	AWSProfiles             map[string]AWSProfile
	// Allow is nil unless the file sets it; see [Profile.Allowed].
	Allow []string
}

// includedDisk is what Fargate gives every task.
const includedDisk = 20

// defaultMemory leaves room for a compiler beside a large provider.
const defaultMemory = 4096

// defaultTask has more disk than is included, since the default image takes much of it.
func defaultTask() Task {
	return Task{Image: DefaultImage, Architecture: "arm64", CPU: 1024, Memory: defaultMemory, Disk: 30}
}

// fargateMemory holds the least and the most memory for each CPU size, and the step between.
var fargateMemory = map[int][3]int{
	256: {512, 2048, 1024}, 512: {1024, 4096, 1024}, 1024: {2048, 8192, 1024}, 2048: {4096, 16384, 1024},
	4096: {8192, 30720, 1024}, 8192: {16384, 61440, 4096}, 16384: {32768, 122880, 8192},
}

// taskFields returns the keys of a profile that describe its tasks, and the check
// to make once they have been read.
func (r *reader) taskFields(profile field, t *Task) (fields, func()) {
	memoryLine, runtime := 0, AllRuntimes
	before := len(r.problems)
	known := fields{
		"image": func(f field) {
			t.Image = r.checked(f, shapedLike(imageName, "an image such as pulumi/pulumi-go:3.277.0"))
		},
		"runtime":      func(f field) { runtime = r.oneOf(f, Runtimes...) },
		"architecture": func(f field) { t.Architecture = r.oneOf(f, "arm64", "amd64") },
		"cpu": func(f field) {
			t.CPU, _ = strconv.Atoi(r.oneOf(f, "256", "512", "1024", "2048", "4096", "8192", "16384"))
		},
		"memory":         func(f field) { t.Memory, memoryLine = r.integer(f, 512, 122880), f.line },
		"disk":           func(f field) { t.Disk = r.integer(f, includedDisk, 200) },
		"subnets":        func(f field) { t.Subnets = r.list(f, shapedLike(subnetID, "a subnet's ID")) },
		"securityGroups": func(f field) { t.SecurityGroups = r.list(f, shapedLike(securityGroupID, "a security group's ID")) },
		"publicIp":       func(f field) { t.PublicIP = r.boolean(f) },
		"allow":          func(f field) { t.Allow = r.allow(f) },
		"preview":        func(f field) { t.Preview = r.role(f) },
		"apply":          func(f field) { t.Apply = r.role(f) },
		"awsProfiles": func(f field) {
			t.AWSProfiles = map[string]AWSProfile{}
			readNamed(r, f, t.AWSProfiles, checkLabel, r.awsProfile)
		},
	}
	return known, func() {
		if len(r.problems) > before {
			return
		}
		if runtime != AllRuntimes {
			if t.Image != DefaultImage {
				r.fail(profile.line, "profile %s has both runtime and image; runtime only chooses an image, so keep one", clip(profile.key))
			}
			t.Image = smallImage(runtime)
		}
		sizes := fargateMemory[t.CPU]
		least, most, step := sizes[0], sizes[1], sizes[2]
		if memoryLine == 0 {
			t.Memory = min(max(defaultMemory, least), most)
		} else if t.Memory != least && (t.Memory < least || t.Memory > most || t.Memory%step != 0) {
			choices := fmt.Sprintf("%d to %d in steps of %d", least, most, step)
			if least < step {
				choices = "512, 1024 or 2048"
			}
			r.fail(memoryLine, "Fargate has no size with cpu %d and memory %d; with that cpu, choose %s", t.CPU, t.Memory, choices)
		}
		if (len(t.Subnets) == 0) != (len(t.SecurityGroups) == 0) || len(t.Subnets) > 16 || len(t.SecurityGroups) > 5 {
			r.fail(profile.line, "profile %s needs both subnets and securityGroups (up to 16 and 5), or neither", clip(profile.key))
		}
	}
}
