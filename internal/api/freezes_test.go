package api

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/api/auth"
	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/store"
)

func TestAFreezeReachesNoFurtherThanItsOperatorsStacks(t *testing.T) {
	records, url := serve(t)
	addStack(t, records, "app/dev")
	token := auth.NewSecret()
	rights := config.Rights{{Role: config.Operator, Stacks: []string{"app/*", "d?/dev", "web/[!p]*"}}}
	require.NoError(t, records.PutToken(t.Context(), token, store.Token{Name: "ann", Rights: rights, Expires: time.Now().Add(time.Hour)}))
	for pattern, want := range map[string]int{
		"app/*": http.StatusOK, "app/d*": http.StatusOK, "app/dev": http.StatusOK, "app/dve": http.StatusNotFound, "app/{": http.StatusBadRequest,
		"web/*": http.StatusForbidden, "*": http.StatusForbidden, "*/dev": http.StatusForbidden, "app/**": http.StatusForbidden, "d*/dev": http.StatusForbidden, "{app,db}/x": http.StatusForbidden,
	} {
		status, _, text := request(t, url, token, "POST /freezes", `{"pattern":"`+pattern+`","reason":"why"}`)
		require.Equal(t, want, status, "%s: %s", pattern, text)
	}
	status, _, text := request(t, url, token, "POST /freezes", `{"pattern":"app/*","reason":"why","until":"2001-01-01T00:00:00Z"}`)
	require.Equal(t, http.StatusConflict, status)
	require.Contains(t, text, "has passed")
}
