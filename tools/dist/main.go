// Command dist packs a release into dist/release: the CLI for each system, the archives that
// install stackrun on AWS, the functions that `make binaries` built, and their checksums.
package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/stackrun/stackrun/infra/release"
	"github.com/stackrun/stackrun/tools/dist/archive"
)

const out = "dist/release"

var platforms = []string{"linux/amd64", "linux/arm64", "darwin/amd64", "darwin/arm64", "windows/amd64"}

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: dist VERSION")
	}
	if err := packAll(os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func packAll(version string) error {
	if err := errors.Join(os.RemoveAll(out), os.MkdirAll(out, 0o755)); err != nil {
		return err
	}
	var sums bytes.Buffer
	for _, platform := range platforms {
		system, architecture, _ := strings.Cut(platform, "/")
		program, extension := "stackrun", ".tar.gz"
		if system == "windows" {
			program, extension = "stackrun.exe", ".zip"
		}
		binary := filepath.Join("dist", system+"-"+architecture, program)
		if err := build("./cmd/stackrun", "github.com/stackrun/stackrun/internal/cli.version="+version, system, architecture); err != nil {
			return err
		}
		if err := pack(&sums, fmt.Sprintf("stackrun_%s_%s_%s%s", version, system, architecture, extension), program, binary); err != nil {
			return err
		}
		if system == "windows" {
			continue
		}
		if err := packInstaller(&sums, version, system, architecture); err != nil {
			return err
		}
	}
	for _, function := range release.Functions {
		if err := pack(&sums, fmt.Sprintf("stackrun-%s_%s_lambda_arm64.zip", function, version), "bootstrap", "dist/linux-arm64/"+function); err != nil {
			return err
		}
	}
	return os.WriteFile(filepath.Join(out, "SHA256SUMS"), sums.Bytes(), 0o644)
}

// build puts a program in its system's folder of dist, with a variable set as NAME=VALUE.
func build(pkg, variable, system, architecture string) error {
	cmd := exec.CommandContext(context.Background(), "go", "build", "-trimpath", "-buildvcs=false", "-o", "dist/"+system+"-"+architecture+"/",
		"-ldflags", "-s -w -X "+variable, pkg)
	cmd.Env, cmd.Stderr = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+system, "GOARCH="+architecture), os.Stderr
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("building %s for %s/%s: %w", pkg, system, architecture, err)
	}
	return nil
}

func packInstaller(sums *bytes.Buffer, version, system, architecture string) error {
	if err := build("./infra/stackrun-install", "main.version="+version, system, architecture); err != nil {
		return err
	}
	var packed bytes.Buffer
	compressor := gzip.NewWriter(&packed)
	parts := archive.Parts{Checkout: ".", Programs: filepath.Join("dist", system+"-"+architecture), Binaries: "dist"}
	if err := errors.Join(archive.Write(compressor, "stackrun-"+version, parts), compressor.Close()); err != nil {
		return err
	}
	return save(sums, fmt.Sprintf("stackrun-aws_%s_%s_%s.tar.gz", version, system, architecture), packed.Bytes())
}

func save(sums *bytes.Buffer, name string, content []byte) error {
	fmt.Fprintf(sums, "%x  %s\n", sha256.Sum256(content), name)
	fmt.Println(filepath.Join(out, name))
	return os.WriteFile(filepath.Join(out, name), content, 0o644)
}

// pack writes an archive that holds one executable under the given name.
func pack(sums *bytes.Buffer, target, name, binary string) error {
	content, err := os.ReadFile(binary)
	if err != nil {
		return err
	}
	info, err := os.Stat(binary)
	if err != nil {
		return err
	}
	var packed bytes.Buffer
	if strings.HasSuffix(target, ".zip") {
		header := &zip.FileHeader{Name: name, Method: zip.Deflate, Modified: info.ModTime()}
		header.SetMode(0o755)
		w := zip.NewWriter(&packed)
		file, createErr := w.CreateHeader(header)
		if createErr != nil {
			return createErr
		}
		_, err = file.Write(content)
		err = errors.Join(err, w.Close())
	} else {
		compressor := gzip.NewWriter(&packed)
		w := tar.NewWriter(compressor)
		headerErr := w.WriteHeader(&tar.Header{Name: name, Mode: 0o755, Size: info.Size(), ModTime: info.ModTime()})
		_, err = w.Write(content)
		err = errors.Join(headerErr, err, w.Close(), compressor.Close())
	}
	return errors.Join(err, save(sums, target, packed.Bytes()))
}
