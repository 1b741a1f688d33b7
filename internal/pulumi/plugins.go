package pulumi

import (
	"cmp"
	"slices"
	"strings"
)

// PinnedPlugins returns the folders, under Pulumi's plugins, of the providers that the
// stack asks for by version. A provider that it also uses without one is left out, since
// Pulumi would take whichever version is installed for that.
func (s State) PinnedPlugins() []string {
	versions := map[string][]string{}
	for _, r := range s.deployment.Resources {
		name, isProvider := strings.CutPrefix(string(r.Type), providerPrefix)
		if !isProvider {
			continue
		}
		// A package that is made by another provider, as Terraform's are, names that one here.
		internal, _ := r.Inputs["__internal"].(map[string]any)
		baseName, _ := internal["name"].(string)
		baseVersion, _ := internal["version"].(string)
		version, _ := r.Inputs["version"].(string)
		name = cmp.Or(baseName, name)
		versions[name] = append(versions[name], cmp.Or(baseVersion, version))
	}
	var folders []string
	for name, asked := range versions {
		if slices.Contains(asked, "") {
			continue
		}
		for _, version := range asked {
			folders = append(folders, "resource-"+name+"-v"+strings.TrimPrefix(version, "v"))
		}
	}
	return folders
}
