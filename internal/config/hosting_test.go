package config

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestHosting(t *testing.T) {
	const certificate = "arn:aws:acm:us-east-1:111111111111:certificate/1a-2b"
	in, err := ParseInstallation("installation.yaml", []byte(`
tags: {cost-centre: 0042, Team Name: Zürich}
permissionsBoundary: company/boundary
functions: {subnets: subnet-0123abcd, securityGroups: [sg-0123abcd]}
zones: [use1-az2, use1-az4]
apiGateway: true
domain: {name: stackrun.example.com, certificate: "`+certificate+`"}
`))
	require.NoError(t, err)
	require.Equal(t, Hosting{
		Tags: map[string]string{"cost-centre": "0042", "Team Name": "Zürich"}, PermissionsBoundary: "company/boundary",
		Functions: Network{[]string{"subnet-0123abcd"}, []string{"sg-0123abcd"}}, Zones: []string{"use1-az2", "use1-az4"},
		APIGateway: true, Domain: Domain{"stackrun.example.com", certificate},
	}, in.Hosting)

	for file, want := range map[string]string{
		"tags: {'AWS:owner': x}":                         "is not a tag's key",
		"tags: {owner: 'a, b'}":                          "is not a tag's value",
		"permissionsBoundary: 'arn:aws:iam::1:role/x'":   "is not a managed policy's ARN",
		"functions: {subnets: [subnet-0123abcd]}":        "needs both subnets and securityGroups",
		"zones: [us-east-1a, us-east-1b]":                "is not a zone's ID",
		"zones: [use1-az1, use1-az1]":                    "two different IDs",
		"domain: {name: 'https://a.example.com'}":        "with no https://",
		"domain: {name: a.example.com}":                  "needs both a name and the ARN",
		"profiles: {a: {runtime: go, image: own/image}}": "has both runtime and image",
	} {
		_, err := ParseInstallation("installation.yaml", []byte(file))
		require.ErrorContains(t, err, want, file)
	}
}

func TestATasksImageAndMemory(t *testing.T) {
	for settings, want := range map[string]Task{
		"disk: 30":                       {Image: DefaultImage, Memory: 4096},
		"runtime: all, cpu: 256":         {Image: DefaultImage, Memory: 2048},
		"runtime: nodejs, cpu: 4096":     {Image: "public.ecr.aws/pulumi/pulumi-nodejs:3.277.0", Memory: 8192},
		"runtime: yaml, memory: 2048":    {Image: "public.ecr.aws/pulumi/pulumi-base:3.277.0", Memory: 2048},
		"runtime: all, image: own/image": {Image: "own/image", Memory: 4096},
	} {
		in, err := ParseInstallation("installation.yaml", []byte("profiles: {a: {"+settings+"}}"))
		require.NoError(t, err)
		got := in.Profiles["a"].Task
		require.Equal(t, want, Task{Image: got.Image, Memory: got.Memory}, settings)
	}
}
