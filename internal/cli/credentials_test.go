package cli_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"testing"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nkeys"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace-dev/millrace/internal/testenv"
	"github.com/millrace-dev/millrace/sdk/millrace"
)

// An identity is an operator, an account or a user of NATS.
type identity struct {
	nkeys.KeyPair
	public string
}

func newIdentity(t *testing.T, kind nkeys.PrefixByte) identity {
	t.Helper()
	pair, err := nkeys.CreatePair(kind)
	require.NoError(t, err)
	public, err := pair.PublicKey()
	require.NoError(t, err)
	return identity{pair, public}
}

func (i identity) sign(t *testing.T, claims jwt.Claims) string {
	t.Helper()
	token, err := claims.Encode(i.KeyPair)
	require.NoError(t, err)
	return token
}

// newUser returns a user of an account, with the text of its .creds file and the seed in that.
func newUser(t *testing.T, account identity) (user identity, creds, seed string) {
	t.Helper()
	user = newIdentity(t, nkeys.PrefixByteUser)
	secret, err := user.Seed()
	require.NoError(t, err)
	text, err := jwt.FormatUserConfig(account.sign(t, jwt.NewUserClaims(user.public)), secret)
	require.NoError(t, err)
	return user, string(text), string(secret)
}

func TestARotatedCredsFileIsUsedByEveryPart(t *testing.T) {
	t.Parallel()
	dir, certificate := t.TempDir(), newCredentials(t)
	operator, system, account := newIdentity(t, nkeys.PrefixByteOperator), newIdentity(t, nkeys.PrefixByteAccount), newIdentity(t, nkeys.PrefixByteAccount)
	claims := jwt.NewAccountClaims(account.public)
	claims.Limits.JetStreamLimits = jwt.JetStreamLimits{MemoryStorage: jwt.NoLimit, DiskStorage: jwt.NoLimit, Streams: jwt.NoLimit, Consumer: jwt.NoLimit}
	accounts := &server.MemAccResolver{}
	require.NoError(t, accounts.Store(system.public, operator.sign(t, jwt.NewAccountClaims(system.public))))
	require.NoError(t, accounts.Store(account.public, operator.sign(t, claims)))
	cert := write(t, dir, "cert", certificate.cert)
	serverTLS, err := server.GenTLSConfig(&server.TLSConfigOpts{CertFile: cert, KeyFile: write(t, dir, "key", certificate.key)})
	require.NoError(t, err)
	broker, err := server.NewServer(&server.Options{
		Host: "127.0.0.1", Port: server.RANDOM_PORT, NoSigs: true, JetStream: true, StoreDir: t.TempDir(), JetStreamMaxStore: 1 << 50,
		TrustedKeys: []string{operator.public}, SystemAccount: system.public, AccountResolver: accounts,
		TLSConfig: serverTLS, TLSTimeout: testenv.Patience.Seconds(), AuthTimeout: testenv.Patience.Seconds(),
	})
	require.NoError(t, err)
	broker.Start()
	t.Cleanup(broker.Shutdown)
	require.True(t, broker.ReadyForConnections(testenv.Patience))

	old, oldCreds, oldSeed := newUser(t, account)
	_, freshCreds, freshSeed := newUser(t, account)
	file, engine := write(t, dir, "app.creds", oldCreds), testenv.EngineName(t)
	url := fmt.Sprint("nats://127.0.0.1:", broker.Addr().(*net.TCPAddr).Port)
	shared := []string{
		"--engine", engine, "--postgres", testenv.Postgres(t), "--listen", "127.0.0.1:0", "--log-level", "debug",
		"--nats", url, "--nats-credentials", file, "--nats-ca", cert,
	}
	sh := newShell(t)
	worker, gateway := sh.launch(append([]string{"worker"}, shared...)...), sh.launch(append([]string{"gateway"}, shared...)...)
	sh = sh.with("MILLRACE_SERVER=" + address(gateway))
	eventuallyPrints(sh, "all served", "status")
	sh.apply("gate", gateSpec)

	ctx, cancel := context.WithTimeout(t.Context(), testenv.Patience)
	defer cancel()
	roots := x509.NewCertPool()
	require.True(t, roots.AppendCertsFromPEM([]byte(certificate.cert)))
	named, trusting, known := millrace.Engine(engine), millrace.TLS(&tls.Config{RootCAs: roots}), millrace.Credentials(file)
	_, err = millrace.Connect(ctx, url, named, known)
	assert.ErrorContains(t, err, "certificate")
	_, err = millrace.Connect(ctx, url, named, trusting)
	assert.ErrorContains(t, err, "Authorization Violation")
	client, err := millrace.Connect(ctx, url, named, trusting, known)
	require.NoError(t, err)
	defer client.Close()
	run, err := millrace.NewWorkflow[int, int]("gate").Start(ctx, client, 0)
	require.NoError(t, err)

	claims.Revoke(old.public)
	require.NoError(t, accounts.Store(account.public, operator.sign(t, claims)))
	served, err := broker.LookupAccount(account.public)
	require.NoError(t, err)
	broker.UpdateAccountClaims(served, claims)
	for _, process := range []*testenv.Process{worker, gateway} {
		process.Await(`(?i)NATS.*authorization violation`)
	}

	write(t, dir, "app.creds", freshCreds)
	require.NoError(t, millrace.NewSignal[int]("go").Send(ctx, client, run.ID, 7))
	output, err := run.Wait(ctx)
	require.NoError(t, err)
	assert.Equal(t, 7, output)
	_, err = client.Get(ctx, run.ID)
	require.NoError(t, err, "the gateway answers")
	for _, seed := range []string{oldSeed, freshSeed} {
		assert.NotContains(t, worker.Output()+gateway.Output(), seed)
	}
}
