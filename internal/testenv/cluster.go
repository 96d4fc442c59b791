package testenv

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// A NATSServer is a nats-server process, of the version that this module embeds. Its address outlives it.
type NATSServer struct {
	*Process
	// Name is what the server's cluster calls it.
	Name string

	t            testing.TB
	addr, config string
}

// A Cluster is servers that replicate each other's streams, or a lone server.
type Cluster []*NATSServer

// NATSCluster starts servers that the test may kill and start again. Each keeps its streams under dir.
func NATSCluster(t testing.TB, dir string, size int) Cluster {
	t.Helper()
	addrs := FreeAddrs(t, 2*size)
	routes := addrs[size:]
	cluster := make(Cluster, size)
	for i := range cluster {
		s := &NATSServer{Name: fmt.Sprint("server-", i), t: t, addr: addrs[i], config: filepath.Join(t.TempDir(), "nats.conf")}
		config := fmt.Sprintf("server_name: %s\nlisten: %q\nmax_payload: 8MB\njetstream {store_dir: %q, max_file_store: 1TB}\n",
			s.Name, s.addr, filepath.Join(dir, s.Name))
		if size > 1 {
			// Clients are told of no other address, so that the test decides how they connect.
			config += fmt.Sprintf("cluster {name: test, listen: %q, no_advertise: true, routes: [\"nats://%s\"]}\n",
				routes[i], strings.Join(routes, `", "nats://`))
		}
		ensure(t, func() error { return os.WriteFile(s.config, []byte(config), 0o600) })
		cluster[i] = s
	}
	cluster.Start()
	return cluster
}

// FreeAddrs picks different free loopback addresses, for programs that cannot pick their own.
func FreeAddrs(t testing.TB, count int) (addrs []string) {
	t.Helper()
	for range count {
		listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", freeLoopbackPort)
		if err != nil {
			t.Fatal(err)
		}
		defer listener.Close() // Held until all are picked, so that they differ.
		addrs = append(addrs, listener.Addr().String())
	}
	return addrs
}

// URL is the server's address for clients.
func (s *NATSServer) URL() string { return "nats://" + s.addr }

// Start runs a server that is not running, and waits until it takes connections.
func (s *NATSServer) Start() {
	s.t.Helper()
	s.Process = Launch(s.t, exec.Command(build(s.t, "github.com/nats-io/nats-server/v2", "nats-server"), "--config", s.config))
	s.Await("Server is ready")
}

// Addrs lists each server's HOST:PORT.
func (c Cluster) Addrs() (addrs []string) {
	for _, s := range c {
		addrs = append(addrs, s.addr)
	}
	return addrs
}

// Start runs all the servers, after Stop or Kill.
func (c Cluster) Start() {
	for _, s := range c {
		s.Start()
	}
}

// Stop shuts every server down in good order.
func (c Cluster) Stop() {
	for _, s := range c {
		s.Signal(syscall.SIGTERM)
		s.Exit()
	}
}

// Kill ends every server at once.
func (c Cluster) Kill() {
	for _, s := range c {
		s.Kill()
	}
}
