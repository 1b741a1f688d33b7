package reads

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// watcher hears of each file that any process opens in some folders, and of each time that
// one of them is listed. inotify does not say by whom.
type watcher struct {
	queue *os.File
	raw   syscall.RawConn
	// dirs holds each watch's folder, and git is the watch on Git's own.
	dirs map[int]string
	git  int
	// indexed is called when Git has written its index anew.
	indexed func()

	mu     sync.Mutex
	buffer [64 << 10]byte
	seen   map[access]bool
	err    error
}

// watch begins to watch some folders of a checkout. One that is not there is left out.
func watch(root string, dirs []string, indexed func()) (*watcher, error) {
	fd, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	if err != nil {
		return nil, fmt.Errorf("inotify cannot be used (%w); raise fs.inotify.max_user_instances", err)
	}
	w := &watcher{queue: os.NewFile(uintptr(fd), "inotify"), dirs: map[int]string{}, indexed: indexed, seen: map[access]bool{}}
	add := func(dir string, mask uint32) (id int) {
		id, addErr := unix.InotifyAddWatch(fd, filepath.Join(root, dir), mask|unix.IN_ONLYDIR|unix.IN_DONT_FOLLOW)
		if addErr != nil && !errors.Is(addErr, unix.ENOENT) && !errors.Is(addErr, unix.ENOTDIR) {
			err = fmt.Errorf("its %d folders cannot all be watched (%w); raise fs.inotify.max_user_watches", len(dirs), addErr)
		}
		return id
	}
	w.git = add(".git", unix.IN_MOVED_TO)
	for i := 0; i < len(dirs) && err == nil; i++ {
		// Opening a folder does not list it; reading it does.
		w.dirs[add(dirs[i], unix.IN_OPEN|unix.IN_ACCESS)] = dirs[i]
	}
	if err == nil {
		w.raw, err = w.queue.SyscallConn()
	}
	if err != nil {
		return nil, errors.Join(err, w.queue.Close())
	}
	// The kernel's queue is short, so it is emptied as it fills. Closing ends this.
	go w.raw.Read(func(fd uintptr) bool { //nolint:errcheck // It only ends by being closed.
		w.drain(fd)
		return false
	})
	return w, nil
}

// take returns all that has happened since it was last called, and whether any was lost.
func (w *watcher) take() (map[access]bool, error) {
	err := w.raw.Control(w.drain)
	w.mu.Lock()
	defer w.mu.Unlock()
	seen := w.seen
	w.seen = map[access]bool{}
	return seen, errors.Join(w.err, err)
}

// close returns at once, while the kernel takes some milliseconds over it.
func (w *watcher) close() { go w.queue.Close() }

func (w *watcher) drain(fd uintptr) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for {
		n, err := unix.Read(int(fd), w.buffer[:])
		switch {
		case errors.Is(err, unix.EINTR):
		case errors.Is(err, unix.EAGAIN):
			return
		case err != nil:
			w.err = fmt.Errorf("reading from inotify: %w", err)
			return
		default:
			w.note(w.buffer[:n])
		}
	}
}

// note takes in events, each of which is a struct inotify_event followed by a padded name.
func (w *watcher) note(events []byte) {
	for len(events) > 0 {
		id, mask := int(binary.NativeEndian.Uint32(events)), binary.NativeEndian.Uint32(events[4:])
		end := unix.SizeofInotifyEvent + int(binary.NativeEndian.Uint32(events[12:]))
		name := string(bytes.TrimRight(events[unix.SizeofInotifyEvent:end], "\x00"))
		events = events[end:]
		switch kind := mask & (unix.IN_OPEN | unix.IN_ACCESS | unix.IN_ISDIR); {
		case mask&unix.IN_Q_OVERFLOW != 0:
			w.err = errors.New("files were opened faster than could be noted; raise fs.inotify.max_queued_events")
		case id == w.git && name == "index":
			w.indexed()
		case kind == unix.IN_OPEN:
			w.seen[access{name: path.Join(w.dirs[id], name)}] = true
		case kind == unix.IN_ACCESS|unix.IN_ISDIR && name == "":
			w.seen[access{name: w.dirs[id], listed: true}] = true
		}
	}
}
