package gitrepo

import (
	"bufio"
	"compress/zlib"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"sync/atomic"

	"github.com/go-git/go-git/v6/plumbing"
	"github.com/go-git/go-git/v6/plumbing/format/packfile"
	"github.com/go-git/go-git/v6/storage"
)

// A pack of a few kilobytes can unpack to gigabytes, and a function that runs out of
// memory takes the work of other repositories with it.
const (
	maxUnpacked   = 256 << 20
	maxObjectSize = 100 << 20
	// objectOverhead is about what an object takes besides its content.
	objectOverhead = 512
)

var errTooLarge = fmt.Errorf("what has to be read unpacks to more than %d MiB, or one file to more than %d MiB; "+
	"remove the large files, or let the Git server leave them out with uploadpack.allowFilter", maxUnpacked>>20, maxObjectSize>>20)

// allowance is the memory that trees may still take, in bytes.
type allowance struct{ left atomic.Int64 }

func newAllowance(size int64) *allowance {
	a := &allowance{}
	a.left.Store(size)
	return a
}

// spend takes some of it, or else none.
func (a *allowance) spend(size int64) error {
	if a.left.Add(-size) < 0 {
		a.left.Add(size)
		return errTooLarge
	}
	return nil
}

type allowanceKey struct{}

// ForOneReading returns a context under which all trees share the limit of one. A
// repository chooses how many commits a reading needs.
func ForOneReading(ctx context.Context) context.Context {
	return context.WithValue(ctx, allowanceKey{}, newAllowance(maxUnpacked))
}

func allowanceOf(ctx context.Context) *allowance {
	if shared, ok := ctx.Value(allowanceKey{}).(*allowance); ok {
		return shared
	}
	return newAllowance(maxUnpacked)
}

// sizeCheckedStorage is a storage that unpacks a pack only once it knows that the contents fit.
// go-git would make each object in memory before it tells a storage the size.
type sizeCheckedStorage struct {
	storage.Storer
	*allowance
}

func (m sizeCheckedStorage) PackfileWriter() (io.WriteCloser, error) {
	file, err := os.CreateTemp("", "stackrun-pack-")
	return &spool{file: file, into: m}, err
}

func (m sizeCheckedStorage) PromisorPackfileWriter(string) (io.WriteCloser, error) {
	return m.PackfileWriter()
}

// spool holds a pack on disk until all of it has come.
type spool struct {
	file *os.File
	size int64
	into sizeCheckedStorage
}

func (s *spool) Write(data []byte) (int, error) {
	s.size += int64(len(data))
	if s.size > s.into.left.Load() {
		return 0, errTooLarge
	}
	return s.file.Write(data)
}

func (s *spool) Close() error {
	defer os.Remove(s.file.Name())
	defer s.file.Close()
	size, err := unpackedSize(bufio.NewReader(io.NewSectionReader(s.file, 0, s.size)), s.into.left.Load())
	if err != nil {
		return err
	}
	if err := s.into.spend(size); err != nil {
		return err
	}
	return packfile.UpdateObjectStorage(s.into.Storer, io.NewSectionReader(s.file, 0, s.size))
}

// unpackedSize returns the memory that a pack's objects take. It stops as soon as that is more than most.
func unpackedSize(pack *bufio.Reader, most int64) (total int64, err error) {
	var header struct{ Signature, Version, Objects uint32 }
	if err := binary.Read(pack, binary.BigEndian, &header); err != nil {
		return 0, fmt.Errorf("reading a pack's header: %w", err)
	}
	scanner := packScanner{pack: pack, content: bufio.NewReader(nil)}
	for range header.Objects {
		size, err := scanner.next()
		if err != nil {
			return 0, err
		}
		total += size + objectOverhead
		if total > most {
			return 0, errTooLarge
		}
	}
	return total, nil
}

// packScanner steps through a pack, whose format is in Git's gitformat-pack manual.
type packScanner struct {
	pack, content *bufio.Reader
	inflater      io.ReadCloser
}

// next passes one object, and returns its size with that of what it makes if it is a delta.
func (s *packScanner) next() (int64, error) {
	kind, size, err := s.header()
	if err != nil {
		return 0, err
	}
	if s.inflater == nil {
		s.inflater, err = zlib.NewReader(s.pack)
	} else {
		err = s.inflater.(zlib.Resetter).Reset(s.pack, nil)
	}
	if err != nil {
		return 0, err
	}
	// One byte more lets the stream reach its checksum. A longer one fails to unpack.
	s.content.Reset(io.LimitReader(s.inflater, size+1))
	var made uint64
	if kind.IsDelta() {
		// A delta begins with the size of its base, and that of its result.
		_, baseErr := binary.ReadUvarint(s.content)
		made, err = binary.ReadUvarint(s.content)
		if err := errors.Join(baseErr, err); err != nil {
			return 0, err
		}
	}
	if made > maxObjectSize {
		return 0, errTooLarge
	}
	_, err = io.Copy(io.Discard, s.content)
	return size + int64(made), err
}

// header reads all that comes before an object's content.
func (s *packScanner) header() (kind plumbing.ObjectType, size int64, err error) {
	// It is one number, with the kind in the three bits above the lowest four.
	number, err := binary.ReadUvarint(s.pack)
	kind, size = plumbing.ObjectType(number>>4&7), int64(number>>7<<4|number&15)
	switch {
	case err != nil:
	case size > maxObjectSize:
		err = errTooLarge
	case kind == plumbing.OFSDeltaObject:
		_, err = binary.ReadUvarint(s.pack)
	case kind == plumbing.REFDeltaObject:
		_, err = s.pack.Discard(plumbing.ZeroHash.Size())
	}
	return kind, size, err
}
