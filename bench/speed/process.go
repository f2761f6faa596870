//go:build linux

package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// process is a child whose use of the machine is measured.
type process struct {
	cmd    *exec.Cmd
	stdin  io.Closer
	stdout *bufio.Reader
	stderr bytes.Buffer
}

// used is what a process took over its whole life.
type used struct {
	cpu, wall     time.Duration
	peakBytes     int64
	databaseBytes int64
	requestBytes  int
}

const madeUpKey = "sk-benchmark-0123456789"

func start(baseURL string, argv ...string) (*process, error) {
	return startWith(append(os.Environ(), "OPENAI_BASE_URL="+baseURL, "OPENAI_API_KEY="+madeUpKey), argv...)
}

func startWith(env []string, argv ...string) (*process, error) {
	p := &process{cmd: exec.Command(argv[0], argv[1:]...)}
	p.cmd.Env, p.cmd.Stderr = append([]string{}, env...), &p.stderr
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	stdout, err := p.cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if p.stdin, err = p.cmd.StdinPipe(); err != nil {
		return nil, err
	}
	p.stdout = bufio.NewReader(stdout)
	return p, p.cmd.Start()
}

// end reads the peak memory, then asks the process to exit. The peak that wait(2)
// gives would include this program's own, from before the exec.
func (p *process) end(ask func() error) (u used, err error) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.cmd.Process.Pid))
	_, peak, _ := strings.Cut(string(status), "VmHWM:")
	_, _ = fmt.Sscan(peak, &u.peakBytes) // a process that has died has none, and Wait says why
	u.peakBytes <<= 10
	_ = ask()
	if err := p.cmd.Wait(); err != nil {
		return u, fmt.Errorf("%s: %w\n%s", p.cmd.Path, err, p.stderr.Bytes()[max(p.stderr.Len()-2000, 0):])
	}
	u.cpu = p.cmd.ProcessState.UserTime() + p.cmd.ProcessState.SystemTime()
	return u, nil
}

// cpuSoFar reads the process's CPU clock, whose id is made as clock_getcpuclockid(3) makes it.
func (p *process) cpuSoFar() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(int32(^p.cmd.Process.Pid<<3|2), &now) // A process that has died fails its next request.
	return time.Duration(now.Nano())
}

type mock struct {
	*process
	url string
}

type mockStats struct{ Calls, RequestBytes, MostAtOnce int }

func startMock(path string) (*mock, error) {
	p, err := start("", path)
	if err != nil {
		return nil, err
	}
	url, err := p.stdout.ReadString('\n')
	return &mock{p, strings.TrimSpace(url)}, err
}

func (m *mock) stop() { _, _ = m.end(m.stdin.Close) }

// expect fails unless the work since the last time made exactly so many calls.
func (m *mock) expect(calls int) (stats mockStats, err error) {
	response, err := http.Post(m.url+"/stats", "", nil)
	if err != nil {
		return stats, err
	}
	defer response.Body.Close()
	if err = json.NewDecoder(response.Body).Decode(&stats); err == nil && stats.Calls != calls {
		err = fmt.Errorf("the model had %d calls, not %d", stats.Calls, calls)
	}
	return stats, err
}

// server is `lineval serve`, with a connection to it.
type server struct {
	*process
	pb.EvalServiceClient
	address string
	conn    *grpc.ClientConn
}

// withServer does work against a server with default settings, and stops it.
func (b *bench) withServer(database, baseURL string, work func(context.Context, *server) error) (used, error) {
	s := &server{}
	var err error
	if s.address, err = freeAddress(); err != nil {
		return used{}, err
	}
	if s.process, err = start(baseURL, b.lineval, "serve", "--listen", s.address, "--db", database,
		"--allow-workspace", "--allow-command", "cat", "--allow-command", "cat log"); err != nil {
		return used{}, err
	}
	var wall time.Duration
	if err = s.connect(); err == nil {
		began := time.Now()
		err = work(context.Background(), s)
		wall = time.Since(began)
		_ = s.conn.Close()
	}
	u, endErr := s.end(func() error { return s.cmd.Process.Signal(syscall.SIGTERM) })
	u.wall, u.databaseBytes = wall, sizeOf(database)
	if endErr != nil {
		return u, endErr
	}
	return u, err
}

func awaitListener(address string, patience time.Duration) error {
	for deadline := time.Now().Add(patience); ; time.Sleep(5 * time.Millisecond) {
		probe, err := net.Dial("tcp", address)
		if err == nil {
			return probe.Close()
		}
		if time.Now().After(deadline) {
			return err
		}
	}
}

func (s *server) connect() (err error) {
	if err := awaitListener(s.address, 20*time.Second); err != nil {
		return err
	}
	s.conn, err = grpc.NewClient(s.address, grpc.WithTransportCredentials(insecure.NewCredentials()))
	s.EvalServiceClient = pb.NewEvalServiceClient(s.conn)
	return err
}

func freeAddress() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	defer listener.Close()
	return listener.Addr().String(), nil
}

// sizeOf counts a database with its write-ahead log.
func sizeOf(database string) (size int64) {
	for _, suffix := range []string{"", "-wal"} {
		if info, err := os.Stat(filepath.Clean(database + suffix)); err == nil {
			size += info.Size()
		}
	}
	return size
}

// ownCPU is this program's CPU time so far.
func ownCPU() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
