// Package cache makes and reads the entries in which runs pass on dependencies, plugins
// and build results, and says what their keys have to cover.
//
// An entry is a tar archive in zstd, followed by a frame with the SHA-256 of its key and
// of all that came before. Nothing of it is used until that has been checked.
//
// It works on the folders and signed addresses that the runner gives it, and holds no
// credentials. The runner decides when to restore and save, and the API who may.
package cache

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"io"
	"os"

	"github.com/klauspost/compress/zstd"

	"github.com/stackrun/stackrun/internal/protocol"
)

// What an entry may hold once it is unpacked.
const (
	maxUnpacked = 10 << 30
	maxFiles    = 1_000_000
)

// trailerHead begins a frame of 32 bytes that zstd skips, so that tar can read an entry.
const (
	trailerHead = "\x50\x2a\x4d\x18\x20\x00\x00\x00"
	trailerSize = int64(len(trailerHead) + sha256.Size)
)

var (
	errTooLarge = fmt.Errorf("it is larger than %d GiB, or than %d GiB or %d files when unpacked", protocol.MaxCacheSize>>30, maxUnpacked>>30, maxFiles)
	errChecksum = errors.New("its checksum is wrong")
)

func checksum(key string) hash.Hash {
	sum := sha256.New()
	sum.Write([]byte(key))
	return sum
}

// Pack writes the listed files as the entry of a key. It fails if one has changed since
// it was listed, or holds one of secrets.
func (l Listing) Pack(ctx context.Context, w io.Writer, key string, secrets [][]byte) error {
	if len(l.files) > maxFiles || l.size > maxUnpacked {
		return errTooLarge
	}
	root, err := os.OpenRoot(l.dir)
	if err != nil {
		return err
	}
	defer root.Close()
	sum := checksum(key)
	// It shares the task with Pulumi, and so keeps to one core.
	packed, err := zstd.NewWriter(io.MultiWriter(&limitedWriter{w, protocol.MaxCacheSize - trailerSize}, sum),
		zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1))
	if err != nil {
		return err
	}
	archive := tar.NewWriter(io.MultiWriter(newScanner(secrets), packed))
	buffer := make([]byte, 128<<10)
	for _, f := range l.files {
		if err := errors.Join(ctx.Err(), f.pack(root, archive, buffer)); err != nil {
			return fmt.Errorf("%s: %w", f.name, err)
		}
	}
	if err := errors.Join(archive.Close(), packed.Close()); err != nil {
		return err
	}
	_, err = w.Write(sum.Sum([]byte(trailerHead)))
	return err
}

func (f file) pack(root *os.Root, archive *tar.Writer, buffer []byte) error {
	header := &tar.Header{Name: f.name, Mode: int64(f.mode.Perm()), Typeflag: tar.TypeReg, Size: f.size}
	switch {
	case f.mode.IsDir():
		header.Typeflag = tar.TypeDir
	case f.link != "":
		header.Typeflag, header.Linkname = tar.TypeSymlink, f.link
	}
	if err := archive.WriteHeader(header); err != nil || header.Typeflag != tar.TypeReg {
		return err
	}
	content, err := root.Open(f.name)
	if err != nil {
		return err
	}
	defer content.Close()
	if _, err := io.CopyBuffer(archive, io.LimitReader(content, f.size), buffer); err != nil {
		return err
	}
	info, err := content.Stat()
	if err == nil && describe(f.name, info) != f {
		return errors.New("it was changed after the install step")
	}
	return err
}

// limitedWriter fails once it has been given too much.
type limitedWriter struct {
	io.Writer
	left int64
}

func (b *limitedWriter) Write(p []byte) (int, error) {
	b.left -= int64(len(p))
	if b.left < 0 {
		return 0, errTooLarge
	}
	return b.Writer.Write(p)
}

// Unpack makes the folder dir from the entry of a key, which has size bytes. If it
// fails, there is no such folder.
func Unpack(r io.Reader, size int64, key, dir string) (err error) {
	if size > protocol.MaxCacheSize {
		return errTooLarge
	}
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, Remove(dir))
		}
	}()
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	sum := checksum(key)
	packed, err := zstd.NewReader(io.TeeReader(io.LimitReader(r, size-trailerSize), sum), zstd.WithDecoderMaxWindow(64<<20))
	if err != nil {
		return err
	}
	defer packed.Close()
	if err := extract(root, tar.NewReader(packed)); err != nil {
		return err
	}
	if _, err := packed.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		return errChecksum
	}
	trailer := make([]byte, trailerSize)
	if _, err := io.ReadFull(r, trailer); err != nil || !bytes.Equal(trailer, sum.Sum([]byte(trailerHead))) {
		return errChecksum
	}
	return nil
}
