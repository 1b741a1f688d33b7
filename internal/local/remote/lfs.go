package remote

import (
	"encoding/json"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"regexp"

	"github.com/stackrun/stackrun/internal/lfs"
)

var (
	lfsPath  = regexp.MustCompile(`^/(.+?)(?:\.git)?/info/lfs/objects/(batch|[0-9a-f]{64})$`)
	objectID = regexp.MustCompile(`^[0-9a-f]{64}$`)
)

// serveLFS is the server of Git LFS's basic transfers, without which a repository that
// uses it could not be pushed. object is an ID, or "batch".
func (s *Server) serveLFS(w http.ResponseWriter, r *http.Request, repository, object string) {
	var batch lfs.Batch
	if object == "batch" {
		if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, 1<<20)).Decode(&batch); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
	}
	service := uploadPack
	if r.Method == http.MethodPut || batch.Operation == "upload" {
		service = receivePack
	}
	if !s.admit(w, r, service) {
		return
	}
	name, exists := s.canonical(repository)
	dir := filepath.Join(s.Dir, name+".git", "lfs")
	switch {
	case !exists:
		http.Error(w, "no such repository; a push creates it", http.StatusNotFound)
	case object == "batch":
		w.Header().Set("Content-Type", lfs.MediaType)
		_ = json.NewEncoder(w).Encode(answerBatch(r, dir, batch))
	case r.Method == http.MethodPut:
		if err := storeObject(r, dir, object); err != nil {
			http.Error(w, err.Error(), http.StatusUnprocessableEntity)
		}
	default:
		http.ServeFile(w, r, filepath.Join(dir, object))
	}
}

func answerBatch(r *http.Request, dir string, batch lfs.Batch) (answer lfs.Batch) {
	// The path that the client used, which this server may be mounted under.
	base := "http://" + r.Host + filepath.ToSlash(filepath.Dir(r.RequestURI)) + "/"
	for _, wanted := range batch.Objects {
		object := lfs.Object{Pointer: wanted.Pointer}
		_, err := os.Stat(filepath.Join(dir, filepath.Base(wanted.OID)))
		switch stored := err == nil; {
		case !objectID.MatchString(wanted.OID):
			object.Error = &lfs.Error{Code: http.StatusUnprocessableEntity, Message: "that is not a SHA-256 hash"}
		case stored == (batch.Operation == "download"):
			object.Actions = map[string]lfs.Action{batch.Operation: {Href: base + wanted.OID, Header: map[string]string{"Authorization": r.Header.Get("Authorization")}}}
		case !stored:
			object.Error = &lfs.Error{Code: http.StatusNotFound, Message: "the object has not been pushed"}
		}
		answer.Objects = append(answer.Objects, object)
	}
	return answer
}

func storeObject(r *http.Request, dir, oid string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	file, err := os.CreateTemp(dir, "upload")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	if err := errors.Join(lfs.Copy(file, r.Body, oid), file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), filepath.Join(dir, oid))
}
