//go:build integration

package integration

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	awsconfig "github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/secrets/awssecrets"
	"github.com/stackrun/stackrun/internal/secrets/secretstest"
	"github.com/stackrun/stackrun/internal/table"
	"github.com/stackrun/stackrun/internal/table/dynamo"
	"github.com/stackrun/stackrun/internal/table/tabletest"
	"github.com/stackrun/stackrun/test/standin"
)

func openTable(t *testing.T, endpoint string) (*dynamo.Table, string) {
	cfg, name := standin.Config(endpoint, operator), rand.Text()
	require.NoError(t, standin.CreateTable(t.Context(), cfg, name))
	return dynamo.New(dynamodb.NewFromConfig(cfg), name), name
}

func TestDynamoDBConformance(t *testing.T) {
	endpoint := serveMoto(t)
	tabletest.Run(t, func(t *testing.T) tabletest.Subject {
		db, name := openTable(t, endpoint)
		return tabletest.Subject{Table: db, Woken: func() (keys []table.Key) {
			for _, record := range streamRecords(t, endpoint, name, "") {
				if image := at(record, "dynamodb", "NewImage"); at(image, table.AttrWake) != nil {
					keys = append(keys, table.Key{Partition: text(image, "pk", "S"), Sort: text(image, "sk", "S")})
				}
			}
			return keys
		}}
	})
}

func TestACommitWhoseReplyIsLostIsNoConflict(t *testing.T) {
	moto := startMoto(t)
	var lose atomic.Bool
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if lose.Swap(false) {
			moto.ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		}
		moto.ServeHTTP(w, r)
	}))
	defer server.Close()
	db, _ := openTable(t, server.URL)
	put := func(sort string) table.Write {
		return table.Write{Record: table.Record{Key: table.Key{Partition: "p", Sort: sort}, Data: []byte(".")}}
	}
	for _, writes := range [][]table.Write{{put("a")}, {put("b"), put("c")}} {
		lose.Store(true)
		require.NoError(t, db.Commit(t.Context(), writes...))
		require.False(t, lose.Load())
		require.ErrorIs(t, db.Commit(t.Context(), writes...), table.ErrConflict)
	}
}

func TestSecretsOnAWS(t *testing.T) {
	ctx, cfg := t.Context(), standin.Config(serveMoto(t), operator)
	store := awssecrets.New(cfg, &config.Installation{Name: "stackrun", Secrets: map[string]config.ExternalSecret{
		"whole": {SecretsManager: "prod/db"}, "password": {SecretsManager: "prod/db", Key: "password"}, "port": {SecretsManager: "prod/db", Key: "port"},
		"no-key": {SecretsManager: "prod/db", Key: "user"}, "gone": {Parameter: "/gone"}, "same": {Parameter: "/stackrun/secrets/db"},
	}})
	secretstest.Run(t, store)
	require.NoError(t, store.Put(ctx, "db", " two\nlines, ü\n"))
	stored, err := ssm.NewFromConfig(cfg).GetParameter(ctx, &ssm.GetParameterInput{Name: new("/stackrun/secrets/passphrase/prod")})
	require.NoError(t, err)
	require.EqualValues(t, "SecureString", stored.Parameter.Type)

	const value = `{"password": "hunter2", "port": 5432}`
	_, err = secretsmanager.NewFromConfig(cfg).CreateSecret(ctx, &secretsmanager.CreateSecretInput{Name: new("prod/db"), SecretString: new(value)})
	require.NoError(t, err)
	for name, want := range map[string]string{"whole": value, "password": "hunter2", "port": "5432", "same": " two\nlines, ü\n"} {
		got, err := store.Get(ctx, name)
		require.NoError(t, err)
		require.Equal(t, want, got)
	}
	_, err = store.Get(ctx, "no-key")
	require.EqualError(t, err, `secret no-key is not a JSON object with the key "user"; correct key in the installation file`)
	_, err = store.Get(ctx, "gone")
	require.ErrorContains(t, err, "is not at /gone")
	require.ErrorContains(t, store.Put(ctx, "whole", "x"), "is kept at prod/db; change it there")
}

// A role that is assumed from a task role lasts an hour at most, and a run may take longer.
func TestANamedAWSProfileIsAssumedAgainWhenItExpires(t *testing.T) {
	var asked []url.Values
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			answer(w, http.StatusOK, object{"AccessKeyId": "task", "SecretAccessKey": "task", "Expiration": time.Now().Add(time.Hour)})
			return
		}
		if _ = r.ParseForm(); credentialScope.FindStringSubmatch(r.Header.Get("Authorization"))[1] == "task" {
			asked = append(asked, r.PostForm)
		}
		_, _ = fmt.Fprintf(w, "<AssumeRoleResponse><AssumeRoleResult><Credentials><AccessKeyId>session%d</AccessKeyId><SecretAccessKey>s</SecretAccessKey>"+
			"<SessionToken>t</SessionToken><Expiration>2020-01-01T00:00:00Z</Expiration></Credentials></AssumeRoleResult></AssumeRoleResponse>", len(asked))
	}))
	defer server.Close()
	task := config.Task{AWSProfiles: map[string]config.AWSProfile{"shop": {Apply: "arn:aws:iam::222222222222:role/change", Region: "eu-west-1"}}}
	file := filepath.Join(t.TempDir(), "config")
	require.NoError(t, os.WriteFile(file, []byte(task.AWSConfig("run1", true)), 0o600))
	for name, value := range map[string]string{
		"AWS_CONFIG_FILE": file, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull, "AWS_EC2_METADATA_DISABLED": "true", "AWS_ENDPOINT_URL": server.URL,
		"AWS_CONTAINER_CREDENTIALS_FULL_URI": server.URL, "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI": "",
	} {
		t.Setenv(name, value)
	}
	// The client that assumes a role does not heed AWS_ENDPOINT_URL, so it is given one that does.
	cfg, err := awsconfig.LoadDefaultConfig(t.Context(), awsconfig.WithSharedConfigProfile("shop"),
		awsconfig.WithAssumeRoleCredentialOptions(func(o *stscreds.AssumeRoleOptions) {
			if client, ok := o.Client.(*sts.Client); ok {
				o.Client = sts.New(client.Options(), func(o *sts.Options) { o.BaseEndpoint = &server.URL })
			}
		}))
	require.NoError(t, err)
	for _, want := range []string{"session1", "session2"} {
		credentials, err := cfg.Credentials.Retrieve(t.Context())
		require.NoError(t, err)
		require.Equal(t, want, credentials.AccessKeyID)
	}
	require.Equal(t, "arn:aws:iam::222222222222:role/change stackrun-run1 3600",
		asked[1].Get("RoleArn")+" "+asked[1].Get("RoleSessionName")+" "+asked[1].Get("DurationSeconds"))
}
