package plan

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTheSourceShowsWhichOutputsAreRead(t *testing.T) {
	a := []string{"a"}
	for source, want := range map[string]outputUse{
		`ref.requireOutput("a"); config.requireSecret("b"); aws.getAmiOutput(b); row.getValue(b)`: {named: a},
		`ref.get_output( 'a' )`:                         {named: a},
		`ref.GetStringOutput(pulumi.String("a"))`:       {named: a},
		`await reference.RequireValueAsync("a")`:        {named: a},
		"x: ${ref.outputs[\"a\"]}\noutputs:\n  b: c":    {named: a},
		`ref.outputs.a;`:                                {named: a},
		`ref.getOutput("a"); ref.getOutput("b" + name)`: {named: a, computed: true},
		`ref.getOutput("a"); ref.outputs.apply(use)`:    {named: a, computed: true},
		`ref.get_output_details(name)`:                  {computed: true, unmarked: true},
		`new Platform(ref)`:                             {computed: true},
	} {
		assert.Equal(t, want, readOutputUse(slices.Values([]string{source})), source)
	}
}
