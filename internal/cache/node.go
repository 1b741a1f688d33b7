package cache

import (
	"encoding/json"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// Node is the packages of a repository that one lock file covers.
type Node struct {
	// Members are their folders, from that of the lock file, which is the first.
	Members []string
	// Commands are the files that they name under bin.
	Commands []string
	// Unfit, if not empty, is why a copy of node_modules cannot take the install's place.
	Unfit string
}

type nodeManifest struct {
	Name                                                string
	Workspaces, Resolutions, Overrides, Pnpm, Bin       json.RawMessage
	Scripts                                             map[string]string
	Dependencies, DevDependencies, OptionalDependencies map[string]string
}

// commands reads bin, which is one file or a file for each name.
func (m nodeManifest) commands() []string {
	var one string
	if json.Unmarshal(m.Bin, &one) == nil {
		return []string{one}
	}
	var named map[string]string
	_ = json.Unmarshal(m.Bin, &named)
	return slices.Sorted(maps.Values(named))
}

var (
	installScripts = []string{"preinstall", "install", "postinstall", "prepublish", "preprepare", "prepare", "postprepare"}
	localPackage   = regexp.MustCompile(`^(file:|link:|portal:|\.\.?/|/)`)
	localOverride  = regexp.MustCompile(`:\s*["']?(file:|link:|portal:|\.\.?/)`)
	// selfContained are the packages whose install scripts are known to read nothing of the project.
	selfContained     = regexp.MustCompile(`^(@pulumi/.*|@swc/core|aws-sdk|core-js(-pure)?|cpu-features|es5-ext|esbuild|fsevents|protobufjs|ssh2|unrs-resolver)$`)
	installedManifest = regexp.MustCompile(`(^|/)node_modules/(@[^/]+/)?[^/]+/package\.json$`)
	copiesMembers     = regexp.MustCompile(`"injected"|injectWorkspacePackages|inject-workspace-packages`)
)

// ReadNode looks at the packages under the folder of a lock file.
func ReadNode(dir string) Node {
	read := func(names ...string) []byte {
		data, _ := os.ReadFile(filepath.Join(dir, filepath.Join(names...)))
		return data
	}
	n := Node{Members: []string{"."}}
	var top nodeManifest
	_ = json.Unmarshal(read("package.json"), &top)
	if top.Workspaces != nil || read("pnpm-workspace.yaml") != nil {
		n.Members = append(n.Members, membersUnder(dir)...)
	}
	if strings.Contains(string(read("yarn.lock")), "\n__metadata:") {
		n.Unfit = "Yarn 2 and later install more than node_modules"
	}
	for _, member := range n.Members {
		var manifest nodeManifest
		name := filepath.Join(member, "package.json")
		_ = json.Unmarshal(read(name), &manifest)
		for _, file := range manifest.commands() {
			n.Commands = append(n.Commands, filepath.Join(member, file))
		}
		if read(member, "binding.gyp") != nil || slices.ContainsFunc(installScripts, func(script string) bool { return manifest.Scripts[script] != "" }) {
			n.Unfit = name + " has an install script"
		}
		local := copiesMembers.Match(slices.Concat(read(name), read(member, "pnpm-workspace.yaml"), read(member, ".npmrc")))
		// Overrides and resolutions can be nested to any depth.
		local = local || localOverride.Match(slices.Concat(manifest.Resolutions, manifest.Overrides, manifest.Pnpm, read(member, "pnpm-workspace.yaml")))
		for _, wanted := range []map[string]string{manifest.Dependencies, manifest.DevDependencies, manifest.OptionalDependencies} {
			local = local || slices.ContainsFunc(slices.Collect(maps.Values(wanted)), localPackage.MatchString)
		}
		if local {
			n.Unfit = name + " installs files of the repository"
		}
	}
	return n
}

// Scripted names a package in some node_modules under dir whose install script may have read
// files of the repository, as Prisma's reads its schema, or returns "". No key covers those.
func Scripted(dir string, paths []string) (found string) {
	for _, root := range paths {
		_ = fs.WalkDir(os.DirFS(dir), root, func(name string, _ fs.DirEntry, _ error) error {
			if found != "" {
				return fs.SkipAll
			} else if !strings.HasSuffix(name, "/package.json") || !installedManifest.MatchString(name) {
				return nil
			}
			var manifest nodeManifest
			data, _ := os.ReadFile(filepath.Join(dir, name))
			_ = json.Unmarshal(data, &manifest)
			if manifest.Scripts["preinstall"]+manifest.Scripts["install"]+manifest.Scripts["postinstall"] != "" && !selfContained.MatchString(manifest.Name) {
				found = filepath.Dir(name)
			}
			return nil
		})
	}
	return found
}

// membersUnder takes every package for a member. One too many only makes a key stricter.
func membersUnder(dir string) (members []string) {
	_ = fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, _ error) error {
		switch {
		case entry == nil:
		case entry.IsDir() && (entry.Name() == "node_modules" || entry.Name() == ".git"):
			return fs.SkipDir
		case entry.Name() == "package.json" && name != "package.json":
			members = append(members, filepath.Dir(name))
		}
		return nil
	})
	return members
}

// In returns the path of a name in each member.
func (n Node) In(name string) []string {
	var paths []string
	for _, member := range n.Members {
		paths = append(paths, filepath.Join(member, name))
	}
	return paths
}
