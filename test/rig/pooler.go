package rig

import (
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/millrace-dev/millrace/internal/testenv"
)

// PgBouncer puts a transaction pooler before a database, and returns its URL.
func PgBouncer(t testing.TB, database string) string {
	t.Helper()
	program, err := exec.LookPath("pgbouncer")
	if err != nil {
		program, err = exec.LookPath("/usr/sbin/pgbouncer")
	}
	require.NoError(t, err, "hack/ensure-pgbouncer.sh installs PgBouncer")
	server, err := pgx.ParseConfig(database)
	require.NoError(t, err)
	addr := netip.MustParseAddrPort(testenv.FreeAddrs(t, 1)[0])

	target := fmt.Sprintf("host=%s port=%d dbname=%s user=%s", server.Host, server.Port, server.Database, server.User)
	if server.Password != "" {
		target += " password=" + server.Password
	}
	settings := filepath.Join(t.TempDir(), "pgbouncer.ini")
	require.NoError(t, os.WriteFile(settings, fmt.Appendf(nil, `
[databases]
pooled = %s
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %d
unix_socket_dir =
auth_type = any
pool_mode = transaction
max_client_conn = 1000
server_login_retry = 1
`, target, addr.Port()), 0o600))
	args := []string{settings}
	if os.Geteuid() == 0 {
		args = append(args, "--user", "nobody")
	}
	testenv.Launch(t, exec.Command(program, args...)).Await("process up")
	// Before version 1.21, PgBouncer cannot keep prepared statements.
	return fmt.Sprintf("postgres://app@%s/pooled?sslmode=disable&default_query_exec_mode=cache_describe", addr)
}
