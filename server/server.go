// Package server wires the engine together behind gRPC, for lineval's own
// commands. A Go program that wants the engine in its process uses
// client/embedded.
package server

import (
	"context"
	"log/slog"
	"net"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/reflection"

	"github.com/lineval/lineval/internal/api/limit"
	"github.com/lineval/lineval/internal/engine/access"
	"github.com/lineval/lineval/internal/engine/fit"
	"github.com/lineval/lineval/internal/engine/recorded"
	"github.com/lineval/lineval/internal/engine/runs"
	"github.com/lineval/lineval/internal/engine/setup"
	"github.com/lineval/lineval/internal/engine/texts"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// lastRepliesGrace is how long a shutdown waits for replies to be sent.
const lastRepliesGrace = 2 * time.Second

// Server serves every RPC.
type Server struct {
	grpc   *grpc.Server
	health *health.Server
	engine *runs.Engine
	// closeSuites leaves every suite as it is.
	closeSuites func()
}

// New returns a server, which at once resumes the runs that it should.
func New(parts *setup.Server) *Server {
	logger := parts.Logger
	if logger == nil {
		logger = slog.New(slog.DiscardHandler)
	}
	models := parts.Telemetry.Models(parts.Models)
	budgeting := texts.New(parts.Store, models, parts.Budgeting...)
	budgeter := parts.Budgeter
	if budgeter == nil {
		budgeter = budgeting
	}
	s := &Server{grpc: grpc.NewServer(grpcOptions(parts, logger)...), health: health.NewServer()}
	s.engine = runs.New(runs.Parts{
		Store: parts.Store, Models: models, Budgeter: budgeter, Commands: parts.Commands,
		Logger: logger, NewDriver: parts.NewDriver, Served: parts.Served, Heartbeat: parts.Heartbeat,
		Telemetry: parts.Telemetry, McpServers: parts.McpServers, Workspaces: parts.Workspaces,
	})
	supplier := fit.Supplier{Budgeter: budgeter, Models: models}
	pb.RegisterEvalServiceServer(s.grpc, &evalService{
		runs: s.engine, budgeting: budgeting,
		compression: fit.New(parts.Store, supplier),
		recording:   recorded.NewService(&recorded.Recorder{Store: parts.Store, Supplier: supplier, Cost: parts.Cost}),
	})
	service := &suiteService{}
	service.suites, s.closeSuites = newSuites(parts, s.engine, models, logger)
	pb.RegisterSuiteServiceServer(s.grpc, service)
	pb.RegisterViewServiceServer(s.grpc, &viewService{runs: s.engine, suites: service.suites})
	if parts.OnReady != nil {
		parts.OnReady(s.engine, service.suites)
	}
	for name := range s.grpc.GetServiceInfo() {
		s.health.SetServingStatus(name, healthpb.HealthCheckResponse_SERVING)
	}
	healthpb.RegisterHealthServer(s.grpc, s.health)
	reflection.Register(s.grpc)
	return s
}

func grpcOptions(parts *setup.Server, logger *slog.Logger) []grpc.ServerOption {
	g := interceptor{access.Token(parts.Token), logger}
	options := append(parts.Telemetry.ServerOptions(),
		grpc.ChainUnaryInterceptor(g.unary),
		grpc.ChainStreamInterceptor(g.stream),
		grpc.MaxRecvMsgSize(limit.MaxRequestBytes),
		grpc.WaitForHandlers(true),
		// A blocking Evaluate can be silent for hours, so both sides may ping.
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: time.Second, PermitWithoutStream: true}),
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: time.Minute}),
	)
	if parts.TLS != nil {
		options = append(options, grpc.Creds(networkOnly{credentials.NewTLS(parts.TLS)}))
	}
	return options
}

// networkOnly spares a client in this process, which connects over memory, the TLS handshake.
type networkOnly struct {
	credentials.TransportCredentials
}

func (c networkOnly) ServerHandshake(conn net.Conn) (net.Conn, credentials.AuthInfo, error) {
	if conn.LocalAddr().Network() == "bufconn" {
		return insecure.NewCredentials().ServerHandshake(conn)
	}
	return c.TransportCredentials.ServerHandshake(conn)
}

// Serve answers on a listener until Shutdown or Close.
func (s *Server) Serve(listener net.Listener) error { return s.grpc.Serve(listener) }

// Shutdown drains: no new turn begins, and calls in flight may finish and be
// stored until ctx ends. It cancels no run.
func (s *Server) Shutdown(ctx context.Context) {
	s.health.Shutdown()
	s.engine.Close(ctx)
	s.closeSuites()
	// A health watcher, or a client that has stopped reading, would wait for ever.
	force := time.AfterFunc(lastRepliesGrace, s.grpc.Stop)
	defer force.Stop()
	s.grpc.GracefulStop()
}

// Close stops at once, as if every caller had left.
func (s *Server) Close() {
	s.grpc.Stop()
	s.closeSuites()
	now, cancel := context.WithCancel(context.Background())
	cancel()
	s.engine.Close(now)
}
