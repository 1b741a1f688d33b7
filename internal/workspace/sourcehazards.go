package workspace

import (
	"path"
	"regexp"
	"strings"
)

var nodeImageImport = regexp.MustCompile(`(?:\bimport\s[^;"']*|\b(?:const|let|var)\s[^;=]*=\s*require\()["']@pulumi/(?:docker|docker-build|awsx|awsx/ecr)["']`)

// imageImports match, by a source file's extension, the statements that import a
// package whose Image is a build.
var imageImports = map[string]*regexp.Regexp{
	".ts": nodeImageImport, ".mts": nodeImageImport, ".cts": nodeImageImport,
	".js": nodeImageImport, ".mjs": nodeImageImport, ".cjs": nodeImageImport,
	".py": regexp.MustCompile(`(?:from|import)\s+pulumi_(?:docker|docker_build|awsx)\b[^\n(]*(?:\([^)]*\))?`),
	".go": regexp.MustCompile(`(?:\w+ +)?"github\.com/pulumi/pulumi-(?:docker(?:-build)?/sdk[^"]*|awsx/sdk[^"]*/ecr)"`),
	".cs": regexp.MustCompile(`using\s+(?:\w+\s*=\s*)?Pulumi\.(?:Docker|DockerBuild|Awsx)\b[^;]*;`),
}

var (
	comment    = regexp.MustCompile(`(?m)^[ \t]*(?:(?://|#).*|/\*(?s:.*?)\*/)`)
	word       = regexp.MustCompile(`\w+`)
	imageAlias = regexp.MustCompile(`\bImage\s+as\s+(\w+)`)
	call       = regexp.MustCompile(`(\w+)((?:\.\w+)*)\(`)
	// assumedRole captures a role's value: the start of a literal ARN, or a variable.
	// The colon that it refuses at the start is that of the action sts:AssumeRole.
	assumedRole = regexp.MustCompile(`(?i)[^\w:]assume_?roles?["']?\s*[:=][^};]{0,300}?\brole_?arn["']?\s*[:=]\s*` +
		"(?:pulumi\\.(?:String|StringPtr|Sprintf)\\(|pulumi\\.interpolate)?(?:[f$]?[\"'`](arn:aws)|(\\w+))")
	arnConstant = regexp.MustCompile("(\\w+)(?::? *(?:string|str))? *:?= *[\"'`]arn:aws")
)

// sourceHazards matches text instead of parsing five languages. It asks for Pulumi's
// imports and argument names, so it would sooner miss a hazard than invent one.
func sourceHazards(file, text string) (found []hazard) {
	lower := strings.ToLower(text)
	mayAssume, mayBuild := strings.Contains(lower, "arn:aws"), strings.Contains(text, "Image")
	if !strings.Contains(lower, "pulumi") || !mayAssume && !mayBuild {
		return nil
	}
	text = comment.ReplaceAllStringFunc(text, func(c string) string { return strings.Repeat("\n", strings.Count(c, "\n")) })
	add := func(offsets []int, message string) {
		for _, offset := range offsets {
			found = append(found, hazard{file, 1 + strings.Count(text[:offset], "\n"), message})
		}
	}
	if mayAssume {
		add(fixedRoles(text), fixedRole)
	}
	if mayBuild {
		add(imageBuilds(text, imageImports[path.Ext(file)]), imageBuild)
	}
	return found
}

func fixedRoles(text string) (offsets []int) {
	constants := map[string]bool{}
	for _, match := range arnConstant.FindAllStringSubmatch(text, -1) {
		constants[match[1]] = true
	}
	for _, match := range assumedRole.FindAllStringSubmatchIndex(text, -1) {
		if match[2] >= 0 || constants[text[match[4]:match[5]]] {
			offsets = append(offsets, match[1])
		}
	}
	return offsets
}

// imageBuilds finds the calls of Image that start with a name from such an import.
func imageBuilds(text string, imports *regexp.Regexp) (offsets []int) {
	statements := strings.Join(imports.FindAllString(text, -1), "\n")
	if statements == "" {
		return nil
	}
	imported, constructors := map[string]bool{}, map[string]bool{"Image": true, "NewImage": true}
	for _, name := range word.FindAllString(statements, -1) {
		imported[name] = true
	}
	for _, alias := range imageAlias.FindAllStringSubmatch(statements, -1) {
		constructors[alias[1]] = true
	}
	for _, match := range call.FindAllStringSubmatchIndex(text, -1) {
		names := strings.Split(text[match[2]:match[5]], ".")
		if imported[names[0]] && constructors[names[len(names)-1]] {
			offsets = append(offsets, match[0])
		}
	}
	return offsets
}
