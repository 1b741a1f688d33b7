package hook

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/config"
)

func FuzzDelivery(f *testing.F) {
	f.Add([]byte(`{"ref": "refs/heads/main", "repository": {"full_name": "a/b"}}`), "sha256=00")
	f.Add([]byte(`payload=%7B%22ref%22%3A%22v1%22%2C%22ref_type%22%3A%22tag%22%2C%22project%22%3A%7B%22path_with_namespace%22%3A%22a%22%7D%7D`), "v1, v1,")
	f.Fuzz(func(t *testing.T, body []byte, signature string) {
		const secret = "whsec_Ln8MLuxBcgsuvfQ1Dw1l1Q=="
		header := http.Header{"X-Github-Event": {"push"}, "X-Gitea-Event": {"delete"}, "X-Gitlab-Event": {"Push Hook"}}
		for _, name := range []string{"X-Hub-Signature-256", "X-Gitea-Signature", "X-Gitlab-Token", "Webhook-Signature", "X-Github-Delivery"} {
			header.Set(name, signature)
		}
		for _, host := range []config.HostType{config.GitHub, config.GitLab, config.Gitea} {
			require.False(t, Verify(host, secret, header, body))
			if d, err := Parse(host, header, body); err == nil {
				require.True(t, strings.HasPrefix(d.Push.Ref, "refs/") && d.Push.Repository != "")
				require.Less(t, len(d.ID+d.Push.Ref+d.Push.Repository), 3000)
			}
		}
		header.Set("X-Hub-Signature-256", Sign(secret, body))
		require.True(t, Verify(config.GitHub, secret, header, body))
	})
}
