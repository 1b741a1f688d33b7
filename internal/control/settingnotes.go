package control

import (
	"context"

	"github.com/stackrun/stackrun/internal/lifecycle"
)

func (p *proposal) noteSettings(context.Context, []lifecycle.Stack) error { return nil }
