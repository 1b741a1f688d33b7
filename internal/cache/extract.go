package cache

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"syscall"

	"golang.org/x/sync/errgroup"
)

// batchSize bounds the contents that wait in memory for each worker.
const batchSize = 1 << 20

// batch is some files and links of one folder. Most of an unpacking is spent making
// files, so each core takes batches; one folder would have them wait for each other.
type batch struct {
	dir     string
	headers []*tar.Header
	content bytes.Buffer
}

// extract returns only once nothing more is being written.
func extract(root *os.Root, archive *tar.Reader) (err error) {
	var workers errgroup.Group
	workers.SetLimit(min(runtime.GOMAXPROCS(0), 8))
	b := &batch{}
	flush := func() {
		if full := b; len(full.headers) > 0 {
			workers.Go(func() error { return write(root, full.dir, full.headers, &full.content) })
			b = &batch{}
		}
	}
	defer func() { err = errors.Join(err, workers.Wait()) }()
	left := int64(maxUnpacked)
	for range maxFiles + 1 {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			flush()
			return nil
		} else if err != nil {
			return err
		}
		dir := path.Dir(header.Name)
		left -= header.Size
		switch {
		case left < 0:
			return errTooLarge
		case !filepath.IsLocal(header.Name):
			return fmt.Errorf("%q is outside the entry", header.Name)
		case header.Typeflag == tar.TypeDir:
			// Go's folders are read-only, and could be neither filled nor removed.
			err = root.MkdirAll(header.Name, header.FileInfo().Mode().Perm()|0o700)
		case header.Size > batchSize:
			err = write(root, dir, []*tar.Header{header}, archive)
		default:
			if dir != b.dir || b.content.Len() > batchSize {
				flush()
			}
			b.dir = dir
			b.headers = append(b.headers, header)
			_, err = b.content.ReadFrom(archive)
		}
		if err != nil {
			return err
		}
	}
	return errTooLarge
}

// write makes files and links in one folder. content has theirs, one after the other.
func write(root *os.Root, dir string, headers []*tar.Header, content io.Reader) error {
	parent, err := root.OpenRoot(dir)
	if errors.Is(err, fs.ErrNotExist) && root.MkdirAll(dir, 0o755) == nil {
		parent, err = root.OpenRoot(dir)
	}
	if err != nil {
		return err
	}
	defer parent.Close()
	for _, header := range headers {
		switch name := path.Base(header.Name); header.Typeflag {
		case tar.TypeSymlink:
			err = parent.Symlink(header.Linkname, name)
		case tar.TypeReg:
			err = writeFile(parent, name, header, content)
		default:
			err = fmt.Errorf("%q is no file, folder or link", header.Name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func writeFile(parent *os.Root, name string, header *tar.Header, content io.Reader) error {
	// O_NONBLOCK does nothing to a file, but spares Go four calls to set and clear it.
	out, err := parent.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL|syscall.O_NONBLOCK, header.FileInfo().Mode().Perm())
	if err != nil {
		return err
	}
	if held, ok := content.(*bytes.Buffer); ok {
		_, err = out.Write(held.Next(int(header.Size)))
	} else {
		_, err = io.Copy(out, content)
	}
	return errors.Join(err, out.Close())
}
