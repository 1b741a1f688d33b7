package control

import (
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
)

func reads(lifecycle.Stack, *lifecycle.Run) protocol.Reads { return protocol.Reads{} }
