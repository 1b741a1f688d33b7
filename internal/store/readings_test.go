package store

import (
	"testing"

	"github.com/stackrun/stackrun/test/golden"
)

func TestAReadingKeepsItsFormat(t *testing.T) {
	golden.Unreleased[Reading](t, "reading")
	golden.Unreleased[envelope[sighting]](t, "sighting")
}
