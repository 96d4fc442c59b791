// Package testenv gives tests a real PostgreSQL and a real NATS. A test binary shares one of each,
// and its tests keep apart by engine name. Tests of faults take servers of their own.
package testenv

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/millrace-dev/millrace/internal/dev/natsd"
	"github.com/millrace-dev/millrace/internal/dev/postgres"
)

const freeLoopbackPort = "127.0.0.1:0"

// Parallel tests, each with a whole engine, need more than PostgreSQL's default of 100.
const maxConnections = "max_connections=400"

var shared struct {
	dir      string
	postgres *postgres.Server
	nats     *natsd.Server
}

// Main runs the tests, and then removes the shared servers. Call it from TestMain.
func Main(m *testing.M) {
	var err error
	if shared.dir, err = os.MkdirTemp("", "millrace-test-"); err == nil {
		m.Run()
		err = removeShared()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "testenv:", err)
		os.Exit(1)
	}
}

func removeShared() (err error) {
	if shared.nats != nil {
		shared.nats.Stop()
	}
	if shared.postgres != nil {
		shared.postgres.Crash() // Data about to be deleted needs no checkpoint.
		err = shared.postgres.Close()
	}
	return errors.Join(err, os.RemoveAll(shared.dir))
}

var startPostgres = sync.OnceValue(func() (err error) {
	shared.postgres, err = postgres.Start(context.Background(), filepath.Join(shared.dir, "postgres"), maxConnections)
	return err
})

var startNATS = sync.OnceValue(func() (err error) {
	shared.nats, err = natsd.Start(filepath.Join(shared.dir, "nats"), freeLoopbackPort)
	return err
})

// Postgres returns the URL of the shared PostgreSQL server.
func Postgres(t testing.TB) string {
	t.Helper()
	ensure(t, startPostgres)
	return shared.postgres.URL()
}

// NATS returns the URL of the shared NATS server, which has JetStream and a max_payload of 8 MB.
func NATS(t testing.TB) string {
	t.Helper()
	ensure(t, startNATS)
	return shared.nats.URL()
}

func ensure(t testing.TB, start func() error) {
	t.Helper()
	if shared.dir == "" {
		t.Fatal("the package's TestMain must call testenv.Main")
	}
	if err := start(); err != nil {
		t.Fatal(err)
	}
}

// OwnPostgres starts a server that the test may stop, crash and restart.
func OwnPostgres(t testing.TB, settings ...string) *postgres.Server {
	t.Helper()
	server, err := postgres.Start(t.Context(), t.TempDir(), settings...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		server.Crash()
		if err := server.Close(); err != nil {
			t.Error(err)
		}
	})
	return server
}

// OwnNATS starts a server that the test may stop, wipe and restart.
func OwnNATS(t testing.TB) *natsd.Server {
	t.Helper()
	server, err := natsd.Start(t.TempDir(), freeLoopbackPort)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Stop)
	return server
}

var engines atomic.Int64

// EngineName returns a name that no other test of this binary has.
func EngineName(t testing.TB) string {
	t.Helper()
	return fmt.Sprintf("test%d", engines.Add(1))
}
