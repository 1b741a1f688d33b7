package pulumi

import (
	"context"
	"encoding/json"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/encoding"

	"github.com/stackrun/stackrun/internal/backend"
)

// readCheckpoint returns what `pulumi stack export` would, from the state's own file: that
// takes a few milliseconds, and starting Pulumi a hundred. It returns nil for anything out
// of the ordinary, which is then left to Pulumi to read or to complain of.
//
// It also sees to it that Pulumi writes the state in the encoding that it has.
func (w *Workspace) readCheckpoint(ctx context.Context) []byte {
	if w.options.Files == nil {
		return nil
	}
	file, err := w.options.Files.Checkpoint(ctx)
	if err != nil || file.Data == nil {
		return nil
	}
	w.encodeAs(file.Encoding)
	return export(file.Data)
}

func decodeCheckpoint(file []byte) (versioned apitype.VersionedCheckpoint, err error) {
	err = encoding.Compress(encoding.JSON, encoding.DetectCompression(file)).Unmarshal(file, &versioned)
	return versioned, err
}

// export turns a state's file into an export, or returns nil.
func export(file []byte) []byte {
	var checkpoint struct {
		Latest json.RawMessage `json:"latest"`
	}
	versioned, err := decodeCheckpoint(file)
	if err != nil || (versioned.Version != 3 && versioned.Version != 4) || json.Unmarshal(versioned.Checkpoint, &checkpoint) != nil || len(checkpoint.Latest) == 0 {
		return nil
	}
	exported, _ := json.Marshal(apitype.UntypedDeployment{Version: versioned.Version, Features: versioned.Features, Deployment: checkpoint.Latest})
	return exported
}

func (w *Workspace) encodeAs(e backend.Encoding) {
	w.command.env = append(w.command.env, e.Env(w.command.env)...)
}
