package main

import (
	"bytes"
	"encoding/json"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

type importer func(path string) (*types.Package, error)

func (i importer) Import(path string) (*types.Package, error) { return i(path) }

// Compiling for another system takes minutes. Checking the types of our own code finds the same mistakes.
func TestTheCLIsCodeIsValidOnOtherSystems(t *testing.T) {
	for _, system := range []string{"windows", "darwin"} {
		list := exec.CommandContext(t.Context(), "go", "list", "-deps", "-json=ImportPath,Dir,GoFiles,ImportMap,Module", "../../cmd/stackrun")
		list.Env, list.Stderr = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+system, "GOARCH=amd64"), os.Stderr
		output, err := list.Output()
		require.NoError(t, err)

		positions, checked := token.NewFileSet(), map[string]*types.Package{"unsafe": types.Unsafe}
		for decoder := json.NewDecoder(bytes.NewReader(output)); decoder.More(); {
			var pkg struct {
				ImportPath, Dir string
				GoFiles         []string
				ImportMap       map[string]string
				Module          struct{ Main bool }
			}
			require.NoError(t, decoder.Decode(&pkg))
			if checked[pkg.ImportPath] != nil {
				continue
			}
			var files []*ast.File
			for _, name := range pkg.GoFiles {
				file, err := parser.ParseFile(positions, filepath.Join(pkg.Dir, name), nil, parser.SkipObjectResolution)
				require.NoError(t, err)
				files = append(files, file)
			}
			checker := types.Config{IgnoreFuncBodies: !pkg.Module.Main, Importer: importer(func(path string) (*types.Package, error) {
				if vendored, found := pkg.ImportMap[path]; found {
					path = vendored
				}
				return checked[path], nil
			})}
			checked[pkg.ImportPath], err = checker.Check(pkg.ImportPath, positions, files, nil)
			require.NoError(t, err, system)
		}
		require.Contains(t, checked, "github.com/stackrun/stackrun/internal/cli")
	}
}
