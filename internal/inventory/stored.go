package inventory

import (
	"bytes"
	"encoding/json"
	"fmt"
	"sync"

	"github.com/klauspost/compress/zstd"
)

// Both are stored in zstd. The details are one JSON value. An inventory is a line of JSON for its
// head and one for each resource, so that a search decodes only the lines that can match.

// MaxSize bounds either before it is compressed. That is about 60,000 resources.
const MaxSize = 32 << 20

const format = 1

type head struct {
	Format  int      `json:"format"`
	Partial bool     `json:"partial,omitempty"`
	Claims  []uint64 `json:"claims,omitempty"`
}

type storedDetails struct {
	Format int `json:"format"`
	Details
}

// Neither fails with valid options.
var (
	packer = sync.OnceValue(func() *zstd.Encoder {
		encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithEncoderLevel(zstd.SpeedFastest))
		return encoder
	})
	unpacker = sync.OnceValue(func() *zstd.Decoder {
		decoder, _ := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(MaxSize))
		return decoder
	})
)

func pack(text []byte) []byte {
	if len(text) > MaxSize {
		return nil
	}
	return packer().EncodeAll(text, nil)
}

func checkFormat(found int, err error) error {
	if err == nil && found != format {
		return fmt.Errorf("it has format %d, which this stackrun does not know", found)
	}
	return err
}

// Encode returns the stored form, or nil if that is too large.
func (inv Inventory) Encode() []byte {
	first := head{Format: format, Partial: inv.Partial}
	for _, r := range inv.Resources {
		if r.Claim != 0 {
			first.Claims = append(first.Claims, r.Claim)
		}
	}
	var text bytes.Buffer
	lines := json.NewEncoder(&text)
	_ = lines.Encode(first)
	for _, r := range inv.Resources {
		_ = lines.Encode(r)
	}
	return pack(text.Bytes())
}

// Encode returns the stored form, or nil if that is too large.
func (d Details) Encode() []byte {
	text, _ := json.Marshal(storedDetails{format, d})
	return pack(text)
}

// DecodeDetails reads the stored form.
func DecodeDetails(data []byte) (Details, error) {
	var stored storedDetails
	text, err := unpacker().DecodeAll(data, nil)
	if err == nil {
		err = json.Unmarshal(text, &stored)
	}
	return stored.Details, checkFormat(stored.Format, err)
}

// Sifted is the part of an inventory that a query takes.
type Sifted struct {
	Inventory
	// Claims are those of all its resources.
	Claims []uint64
}

// Sift reads the stored form of an inventory. The zero query takes every resource.
func Sift(data []byte, q Query) (Sifted, error) {
	text, err := unpacker().DecodeAll(data, nil)
	if err != nil {
		return Sifted{}, err
	}
	line, text, _ := bytes.Cut(text, []byte("\n"))
	var first head
	err = json.Unmarshal(line, &first)
	if err := checkFormat(first.Format, err); err != nil {
		return Sifted{}, err
	}
	sifted := Sifted{Inventory{Partial: first.Partial}, first.Claims}
	if !q.mayBeIn(text) {
		return sifted, nil
	}
	for line := range bytes.Lines(text) {
		if !q.mayBeIn(line) {
			continue
		}
		var r Resource
		if err := json.Unmarshal(line, &r); err != nil {
			return Sifted{}, err
		}
		if q.Takes(r) {
			sifted.Resources = append(sifted.Resources, r)
		}
	}
	return sifted, nil
}
