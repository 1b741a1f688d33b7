package gitrepo

import (
	"bytes"
	"compress/zlib"
	"context"
	"crypto/sha1"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/go-git/go-git/v6/plumbing"
	"github.com/go-git/go-git/v6/plumbing/format/packfile"
	"github.com/go-git/go-git/v6/storage/memory"
	"github.com/stretchr/testify/require"
)

func TestAPackOfGitsIsMeasuredAndUnpacked(t *testing.T) {
	dir := t.TempDir()
	git := func(input string, args ...string) string {
		cmd := exec.Command("git", args...)
		cmd.Dir, cmd.Stdin, cmd.Env = dir, strings.NewReader(input), []string{"GIT_CONFIG_NOSYSTEM=1"}
		output, err := cmd.Output()
		require.NoError(t, err)
		return string(output)
	}
	git("", "init", "--quiet")
	contents := map[string]string{}
	var names string
	for i := range 5 {
		content := strings.Repeat("a line that the files share\n", 4000) + fmt.Sprint(i)
		name := git(content, "hash-object", "-w", "--stdin")
		names, contents[strings.TrimSpace(name)] = names+name, content
	}
	const size = 5 * (4000*28 + 1)
	spools := t.TempDir()
	t.Setenv("TMPDIR", spools)
	for _, deltas := range []string{"--delta-base-offset", "--no-delta-base-offset", "--window=0"} {
		pack := git(names, "pack-objects", "--stdout", deltas)
		storage := sizeCheckedStorage{memory.NewStorage(), newAllowance(size + 5000)}
		require.NoError(t, packfile.UpdateObjectStorage(storage, strings.NewReader(pack)), deltas)
		for name, want := range contents {
			blob, err := storage.EncodedObject(plumbing.BlobObject, plumbing.NewHash(name))
			require.NoError(t, err)
			reader, err := blob.Reader()
			require.NoError(t, err)
			content, err := io.ReadAll(reader)
			require.NoError(t, err)
			require.Equal(t, want, string(content))
		}
		require.ErrorIs(t, packfile.UpdateObjectStorage(storage, strings.NewReader(pack)), errTooLarge, "the first has used up the allowance")
		require.ErrorIs(t, packfile.UpdateObjectStorage(sizeCheckedStorage{memory.NewStorage(), newAllowance(size)}, strings.NewReader(pack)), errTooLarge)
		require.Error(t, packfile.UpdateObjectStorage(sizeCheckedStorage{memory.NewStorage(), newAllowance(2 * size)}, strings.NewReader(pack[:len(pack)/2])))
	}
	left, err := os.ReadDir(spools)
	require.NoError(t, err)
	require.Empty(t, left)
}

func TestASmallPackThatUnpacksHugelyIsRefusedFirst(t *testing.T) {
	object := func(kind plumbing.ObjectType, base, content []byte) []byte {
		size := uint64(len(content))
		entry := bytes.NewBuffer(append(binary.AppendUvarint(nil, size>>4<<7|uint64(kind)<<4|size&15), base...))
		deflater := zlib.NewWriter(entry)
		_, _ = deflater.Write(content)
		require.NoError(t, deflater.Close())
		return entry.Bytes()
	}
	block := make([]byte, 1<<16)
	name := sha1.Sum(append([]byte("blob 65536\x00"), block...))
	// Each byte of these instructions copies the whole block.
	copies := func(n int) []byte {
		sizes := binary.AppendUvarint(binary.AppendUvarint(nil, uint64(len(block))), uint64(n*len(block)))
		return object(plumbing.REFDeltaObject, name[:], append(sizes, bytes.Repeat([]byte{0x80}, n)...))
	}
	for what, deltas := range map[string][][]byte{"one of 4 GiB": {copies(1 << 16)}, "2,000 of 1 MiB": slices.Repeat([][]byte{copies(16)}, 2000)} {
		pack := slices.Concat(binary.BigEndian.AppendUint32([]byte("PACK\x00\x00\x00\x02"), uint32(1+len(deltas))), object(plumbing.BlobObject, nil, block), slices.Concat(deltas...))
		sum := sha1.Sum(pack)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		err := packfile.UpdateObjectStorage(sizeCheckedStorage{memory.NewStorage(), allowanceOf(t.Context())}, bytes.NewReader(append(pack, sum[:]...)))
		runtime.ReadMemStats(&after)
		require.ErrorContains(t, err, "more than 256 MiB", what)
		require.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(16<<20), what)
	}
}

// LeaveRoom sets what the trees of a reading may still unpack to, and returns what that was.
func LeaveRoom(ctx context.Context, size int64) int64 { return allowanceOf(ctx).left.Swap(size) }
