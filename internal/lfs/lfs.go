// Package lfs is the vocabulary of Git LFS: its pointer files and its batch API.
package lfs

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
)

// MediaType is that of the batch API's requests and answers.
const MediaType = "application/vnd.git-lfs+json"

// MaxPointerSize is the most bytes that a pointer file can have.
const MaxPointerSize = 1024

// Pointer names the content of a file.
type Pointer struct {
	OID  string `json:"oid"`
	Size int64  `json:"size"`
}

var pointerFile = regexp.MustCompile(`^version https://(?:git-lfs|hawser)\.github\.com/spec/v1\r?\n(?:ext-.*\n)*oid sha256:([0-9a-f]{64})\r?\nsize (\d{1,18})\s*$`)

// ParsePointer reads a file, and reports whether it is a pointer.
func ParsePointer(file []byte) (Pointer, bool) {
	match := pointerFile.FindSubmatch(file)
	if match == nil {
		return Pointer{}, false
	}
	size, _ := strconv.ParseInt(string(match[2]), 10, 64)
	return Pointer{string(match[1]), size}, true
}

// Copy copies an object, and fails unless it has the content that an ID stands for.
func Copy(to io.Writer, from io.Reader, oid string) error {
	hash := sha256.New()
	if _, err := io.Copy(io.MultiWriter(to, hash), from); err != nil {
		return err
	}
	if fmt.Sprintf("%x", hash.Sum(nil)) != oid {
		return errors.New("its content is not what its pointer says")
	}
	return nil
}

// Batch asks where some objects are to be transferred, or answers that.
type Batch struct {
	Operation string   `json:"operation,omitempty"`
	Objects   []Object `json:"objects"`
}

// Object is a pointer, in an answer with its actions by operation or with an error.
type Object struct {
	Pointer
	Actions map[string]Action `json:"actions,omitempty"`
	Error   *Error            `json:"error,omitempty"`
}

// Action is a request to make.
type Action struct {
	Href   string            `json:"href"`
	Header map[string]string `json:"header,omitempty"`
}

// Error says why an object cannot be had.
type Error struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
}
