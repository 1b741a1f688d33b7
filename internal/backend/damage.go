package backend

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
)

// pulumisBackup is the name of the copy that Pulumi makes after an update, with its time.
var pulumisBackup = regexp.MustCompile(`\.\d{19}\.json(\.gz|\.zst)?$`)

// Copies returns the newest of the copies that Pulumi keeps of the stack's state file:
// those from before its last write, and those from after its last updates.
func (s *Stack) Copies(ctx context.Context) (copies [][]byte, err error) {
	keys, err := s.bucket.list(ctx, path.Join(backupsFolder, s.name))
	if err != nil {
		return nil, fmt.Errorf("listing the state's backups: %w", err)
	}
	keys = slices.DeleteFunc(keys, func(key string) bool { return !pulumisBackup.MatchString(key) })
	slices.Sort(keys)
	keys = slices.Clone(keys[max(0, len(keys)-3):])
	slices.Reverse(keys)
	for _, e := range encodings {
		keys = append(keys, s.stateKey(e)+".bak")
	}
	for _, key := range keys {
		data, err := s.bucket.read(ctx, key)
		if err == nil {
			copies = append(copies, data)
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return copies, nil
}

// Overwrite puts a whole state in the place of one that Pulumi cannot read, and returns the
// keys under which it has kept what was there. At no moment does the stack look new or
// empty, which would let an up create everything again.
func (s *Stack) Overwrite(ctx context.Context, attempt string, whole Checkpoint) (kept []string, err error) {
	files, err := s.Checkpoints(ctx)
	if err != nil {
		return nil, err
	}
	for _, file := range files {
		key := path.Join(backupsFolder, s.name, "stackrun-"+attempt+"-damaged"+string(file.Encoding))
		if err := s.bucket.write(ctx, key, file.Data); err != nil {
			return nil, fmt.Errorf("keeping the damaged state: %w", err)
		}
		kept = append(kept, key)
	}
	err = s.bucket.write(ctx, s.stateKey(whole.Encoding), whole.Data)
	for _, file := range files {
		if err == nil && file.Encoding != whole.Encoding {
			err = s.bucket.remove(ctx, s.stateKey(file.Encoding))
		}
	}
	return kept, err
}
