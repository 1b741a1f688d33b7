package control

import (
	"context"

	"github.com/stackrun/stackrun/internal/lifecycle"
)

func (p *proposal) addReveals(context.Context, []lifecycle.Stack) error { return nil }
