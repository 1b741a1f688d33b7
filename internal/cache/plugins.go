package cache

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
)

var (
	// As in aws:s3:Bucket, pulumi:providers:aws and fn::aws:ec2:getAmi.
	yamlPackage = regexp.MustCompile(`(?:\b(?:type|function)"?:\s*["']?|fn::)(?:pulumi:providers:([a-z][a-z0-9-]*)|([a-z][a-z0-9-]*):[\w/.:-]*[A-Za-z])`)
	yamlVersion = regexp.MustCompile(`\b(?:version"?:\s*["']?|pluginDownloadURL"?:\s*["']?)[^\s,}"']+|@v?\d+\.\d+\.\d+`)
)

// YAMLPlugins returns the providers that a YAML program seems to use, and what it says of
// their versions. A wrong guess only costs time, as Pulumi fetches what it lacks.
func YAMLPlugins(program []byte) (providers, versions []string) {
	for _, match := range yamlPackage.FindAllStringSubmatch(string(program), -1) {
		if name := match[1] + match[2]; name != "pulumi" {
			providers = append(providers, name)
		}
	}
	versions = yamlVersion.FindAllString(string(program), -1)
	return slices.Compact(slices.Sorted(slices.Values(providers))), slices.Compact(slices.Sorted(slices.Values(versions)))
}

var pluginFolder = regexp.MustCompile(`^(resource|analyzer|converter|language)-.+-v\d`)

// Plugins returns the folders of the plugins that Pulumi has finished installing in dir.
func Plugins(dir string) (names []string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if _, err := os.Stat(filepath.Join(dir, entry.Name()+".partial")); err != nil && entry.IsDir() && pluginFolder.MatchString(entry.Name()) {
			names = append(names, entry.Name())
		}
	}
	return names
}
