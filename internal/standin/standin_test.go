package standin

import (
	"encoding/base64"
	"encoding/json"
	"strconv"
	"strings"
	"testing"

	pulumiconfig "github.com/pulumi/pulumi/sdk/v3/go/common/resource/config"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/sig"
	"github.com/stretchr/testify/require"
)

func TestKeysAreThoseOfPulumi(t *testing.T) {
	ours, err := NewKey("phrase")
	require.NoError(t, err)
	salt, err := base64.StdEncoding.DecodeString(strings.Split(ours.Salt, ":")[1])
	require.NoError(t, err)
	theirs := pulumiconfig.NewSymmetricCrypterFromPassphrase("phrase", salt)

	plain, err := theirs.DecryptValue(t.Context(), ours.Encrypt("one"))
	require.NoError(t, err)
	require.Equal(t, "one", plain)
	encrypted, err := theirs.EncryptValue(t.Context(), "two")
	require.NoError(t, err)
	opened, err := OpenKey("phrase", ours.Salt)
	require.NoError(t, err)
	plain, err = opened.Decrypt(encrypted)
	require.NoError(t, err)
	require.Equal(t, "two", plain)

	_, err = OpenKey("another", ours.Salt)
	require.ErrorIs(t, err, ErrLocked)
	for _, damaged := range []string{"", "v1:", "v1::", "v2:AAAA:AAAA", "v1:!:AAAA", encrypted[:len(encrypted)-8]} {
		_, err = opened.Decrypt(damaged)
		require.Error(t, err, damaged)
	}
	require.Equal(t, []string{sig.Key, sig.Secret, sig.ResourceReference, sig.ByteString}, []string{markKey, markSecret, markReference, markBytes})
}

func TestASecretHasOneStandInHoweverItIsWritten(t *testing.T) {
	m := NewMaker("phrase", "run")
	word, port := m.Text("hunter2"), m.Text("5432")
	require.Regexp(t, "^standin[0-9a-f]{25}$", word)
	require.Regexp(t, `^[1-5]\d{4}$`, port)
	for secret, standIn := range map[string]string{
		`"hunter2"`:  strconv.Quote(word),
		`5432`:       port,
		`"5432"`:     strconv.Quote(port),
		`[true, ""]`: `[false, ""]`,
		`null`:       `null`,
		`{"db": {"password": "hunter2", "s3Port": 5432}}`: `{"db": {"password": "` + word + `", "s3Port": ` + port + `}}`,
		`"{\"password\": \"hunter2\"}"`:                   strconv.Quote(m.Text(`{"password":"hunter2"}`)),
		`{"a1b2c3d4": "hunter2"}`:                         `{"` + m.Text("a1b2c3d4") + `": "` + word + `"}`,
	} {
		require.JSONEq(t, standIn, m.JSON(secret), secret)
	}
	require.JSONEq(t, `{"password": "`+word+`"}`, m.Text(`{"password": "hunter2"}`), "config that a program parses")
	require.NotEqual(t, word, m.Text("hunter3"))
	require.NotEqual(t, word, NewMaker("phrase", "next").Text("hunter2"))
	require.NotEqual(t, word, NewMaker("guess", "run").Text("hunter2"), "it takes the passphrase to test a guess")
}

func TestPulumisOwnValuesKeepTheirKindAndLoseTheirContent(t *testing.T) {
	m := NewMaker("phrase", "run")
	for mark, member := range map[string]string{
		sig.Secret: `"ciphertext": "\"hunter2\""`, sig.AssetSig: `"text": "hunter2"`, sig.ByteString: `"value": "aHVudGVyMg=="`,
	} {
		standIn := m.JSON(`{"` + sig.Key + `": "` + mark + `", ` + member + `}`)
		require.NotRegexp(t, "hunter2|aHVudGVyMg", standIn)
		var object map[string]string
		require.NoError(t, json.Unmarshal([]byte(standIn), &object))
		require.Equal(t, mark, object[sig.Key])
		if mark == sig.Secret {
			require.Equal(t, m.JSON(`"hunter2"`), object["ciphertext"])
		}
	}
	require.NotContains(t, m.JSON("hunter2, which is no JSON"), "hunter2")
}

func TestAShownSecretStandsOnlyForItself(t *testing.T) {
	m := NewMaker("phrase", "run")
	m.Show(`{"token": "open-1"}`)
	require.JSONEq(t, `{"a": "open-1", "b": "`+m.Text("open-1 hunter2")+`"}`, m.JSON(`{"a": "open-1", "b": "open-1 hunter2"}`))
	require.NotContains(t, m.Text("open-1 hunter2"), "hunter2")
}
