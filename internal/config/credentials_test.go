package config

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func withVariable(setting, name, value string) string {
	return fmt.Sprintf("version: 1\nstacks:\n  - %s:\n      %s: %q\n", setting, name, value)
}

func TestASecretUnderPlainEnvIsRefusedAndNotRepeated(t *testing.T) {
	// The values are put together here, so that no scanner takes them for real ones.
	random := strings.Repeat("q7Zr", 10)
	for name, value := range map[string]string{
		"DB_PASSWORD":           "hunter2",
		"PGPASSWORD":            "S3cret!pw",
		"AWS_SECRET_ACCESS_KEY": "/" + strings.Repeat("qZr", 13),
		"CLOUDFLARE_API_TOKEN":  random,
		"ARM_CLIENT_SECRET":     "ab.8Q~" + random,
		"HEROKU_API_KEY":        "01234567-89ab-cdef-0123-456789abcdef",
		"DATABASE_URL":          "postgres://app:" + random + "@db.internal/app",
		"ANYTHING":              "ghp_" + random,
		"PEM":                   "-----BEGIN RSA " + "PRIVATE KEY-----\n" + random,
	} {
		for _, setting := range []string{"env", "installEnv"} {
			_, err := ParseStacks("stackrun.yaml", []byte(withVariable(setting, name, value)))
			require.ErrorContains(t, err, "stackrun.yaml:4: "+name+" holds a secret in plain text", name)
			require.NotContains(t, err.Error(), value[len(value)-6:])
		}
		require.Equal(t, []string{name}, Stack{Env: map[string]Value{name: {Text: value}}}.PlainCredentials())
	}
}

func TestWhatOnlySoundsLikeASecretStaysAsItIs(t *testing.T) {
	for name, value := range map[string]string{
		"POSTGRES_PASSWORD":        "postgres",
		"MYSQL_PASSWORD":           "test1234",
		"ROTATE_PASSWORD":          "true",
		"DB_PASSWORD":              "/prod/db1/password",
		"ADMIN_PASSWORD":           "op://vault1/admin/password",
		"APP_PASSWORD":             "prod/db1/password",
		"RDS_SECRET":               "rds!db-01234567-89ab-cdef-0123-456789abcdef",
		"KMS_ENCRYPTION_KEY":       "01234567-89ab-cdef-0123-456789abcdef",
		"PASSWORD_LENGTH":          "32",
		"AWS_SECRET_ACCESS_KEY":    "test",
		"DB_SECRET":                "arn:aws:secretsmanager:eu-west-1:111111111111:secret:prod/database2024primary-AbC123",
		"TLS_SECRET":               "shop-tls-2024-wildcard",
		"TOKEN_URL":                "https://login.acme.io/0123456789abcdef0123/token",
		"NEXT_PUBLIC_MAPS_API_KEY": "0123456789abcdef0123",
		"CACHE_KEY":                "0123456789abcdef0123",
		"DATABASE_URL":             "postgres://postgres:postgres@db:5432/app",
		"PACKAGE":                  "https://registry.acme.io:8443/@acme/lib",
		"COMMIT":                   strings.Repeat("0a", 20),
	} {
		require.Equal(t, map[string]Value{name: {Text: value}}, parse(t, withVariable("env", name, value))[0].Env)
	}
}
