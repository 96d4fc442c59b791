// Package natsd runs a NATS server with JetStream inside this process, for `millrace dev` and for tests.
package natsd

import (
	"errors"
	"fmt"
	"net"
	"os"
	"time"

	"github.com/nats-io/nats-server/v2/server"
)

const (
	maxPayload = 8 << 20
	// maxStore is a quota, not an allocation. The default follows the free disk, and so would refuse
	// streams whose limits add up to more, however little they hold.
	maxStore     = 1 << 50
	startTimeout = time.Minute
)

// A Server is an embedded NATS server. It is for one goroutine at a time.
type Server struct {
	dir     string
	addr    *net.TCPAddr
	running *server.Server
}

// Start serves on addr, a HOST:PORT where port 0 picks a free one, and keeps streams in dir.
func Start(dir, addr string) (*Server, error) {
	resolved, err := net.ResolveTCPAddr("tcp", addr)
	if err != nil {
		return nil, fmt.Errorf("start NATS: %w", err)
	}
	s := &Server{dir: dir, addr: resolved}
	if err := s.Restart(); err != nil {
		return nil, err
	}
	return s, nil
}

// URL is the server's address for clients. It stays the same through restarts.
func (s *Server) URL() string { return "nats://" + s.Addr() }

// Addr is the server's HOST:PORT.
func (s *Server) Addr() string { return s.addr.String() }

// Stop shuts the server down, if it runs. Restart brings it back.
func (s *Server) Stop() {
	if s.running != nil {
		s.running.Shutdown()
		s.running.WaitForShutdown()
		s.running = nil
	}
}

// Wipe stops the server and deletes its streams.
func (s *Server) Wipe() error {
	s.Stop()
	return os.RemoveAll(s.dir)
}

// Restart stops the server if it runs, and starts it on the same port.
func (s *Server) Restart() error {
	s.Stop()
	options := &server.Options{
		Port:              s.addr.Port,
		JetStream:         true,
		JetStreamMaxStore: maxStore,
		StoreDir:          s.dir,
		MaxPayload:        maxPayload,
		NoSigs:            true,
	}
	if s.addr.IP != nil {
		options.Host = s.addr.IP.String()
	}
	if options.Port == 0 {
		options.Port = server.RANDOM_PORT
	}
	running, err := server.NewServer(options)
	if err != nil {
		return fmt.Errorf("start NATS: %w", err)
	}
	fatal := make(fatalLog, 1)
	running.SetLogger(fatal, false, false)
	running.Start()
	s.running = running
	select {
	case err = <-fatal:
	default:
		if !running.ReadyForConnections(startTimeout) {
			err = errors.New("it did not become ready")
		}
	}
	if err != nil {
		s.Stop()
		return fmt.Errorf("start NATS: %w", err)
	}
	s.addr = running.Addr().(*net.TCPAddr)
	return nil
}

// fatalLog keeps the first fatal message, which is the server's only way to say why it did not start.
type fatalLog chan error

func (l fatalLog) Fatalf(format string, args ...any) {
	err := fmt.Errorf(format, args...)
	for _, arg := range args {
		if cause, ok := arg.(*net.OpError); ok {
			err = cause
		}
	}
	select {
	case l <- err:
	default:
	}
}

func (fatalLog) Noticef(string, ...any) {}
func (fatalLog) Warnf(string, ...any)   {}
func (fatalLog) Errorf(string, ...any)  {}
func (fatalLog) Debugf(string, ...any)  {}
func (fatalLog) Tracef(string, ...any)  {}
