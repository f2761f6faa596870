// Package httpapi serves every RPC over HTTP, in the Connect protocol. It passes
// each call on to a gRPC connection, so the two can't differ.
package httpapi

import (
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"

	"connectrpc.com/connect"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/api/limit"
	"github.com/lineval/lineval/internal/engine/access"
)

// API says what is served, and to whom.
type API struct {
	Conn  grpc.ClientConnInterface
	Token access.Token
	Hosts access.Hosts
	// ReadOnly refuses the RPCs that start, change or delete anything.
	ReadOnly bool
	// Page, if set, answers GET /. It holds no data, so it needs no token.
	Page http.Handler
}

// readers are how the names of the RPCs that only read begin.
var readers = []string{"Get", "List", "Watch", "Search", "Find", "Replay", "Export", "Compare", "Check", "Peek", "CountTokens", "CutPages"}

// Handler answers POST /lineval.v1.SERVICE/METHOD.
func (a API) Handler() http.Handler {
	mux := http.NewServeMux()
	protoregistry.GlobalFiles.RangeFilesByPackage("lineval.v1", func(file protoreflect.FileDescriptor) bool {
		for s := range file.Services().Len() {
			methods := file.Services().Get(s).Methods()
			for m := range methods.Len() {
				mux.Handle(pathOf(methods.Get(m)), a.guard(methods.Get(m)))
			}
		}
		return true
	})
	if a.Page != nil {
		mux.Handle("GET /{$}", a.Page)
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		if err := a.Hosts.Check(r); err != nil {
			// A plain status, since a stream's own errors come with 200.
			r.Header.Set("Content-Type", "application/json")
			refuse(w, r, connect.CodePermissionDenied, err)
			return
		}
		mux.ServeHTTP(w, r)
	})
}

func pathOf(method protoreflect.MethodDescriptor) string {
	return "/" + string(method.Parent().FullName()) + "/" + string(method.Name())
}

// guard refuses a call before its body is read.
func (a API) guard(method protoreflect.MethodDescriptor) http.HandlerFunc {
	next := a.forward(method)
	reads := slices.ContainsFunc(readers, func(verb string) bool { return strings.HasPrefix(string(method.Name()), verb) })
	return func(w http.ResponseWriter, r *http.Request) {
		if err := a.Token.CheckBearer(r.Header.Values("Authorization")); err != nil {
			refuse(w, r, connect.CodeUnauthenticated, err)
		} else if a.ReadOnly && !reads {
			refuse(w, r, connect.CodePermissionDenied,
				fault.New(fault.Denied, "READ_ONLY", "this server only reads; `lineval serve --http` serves %s", method.Name()))
		} else if mistake := wrongContentType(method, r); mistake != "" {
			http.Error(w, mistake, http.StatusUnsupportedMediaType)
		} else {
			next.ServeHTTP(w, r)
		}
	}
}

// wrongContentType explains the two mistakes that curl makes easy, to which Connect gives an empty reply.
func wrongContentType(method protoreflect.MethodDescriptor, r *http.Request) string {
	given := r.Header.Get("Content-Type")
	isForm := given == "" || given == "application/x-www-form-urlencoded"
	switch {
	case r.Method != http.MethodPost:
	case method.IsStreamingServer() && (isForm || strings.HasPrefix(given, "application/json")):
		return string(method.Name()) + ` is a stream: send "Content-Type: application/connect+json", and before the JSON a zero byte and its length in four bytes`
	case isForm:
		return `send "Content-Type: application/json"`
	}
	return ""
}

func refuse(w http.ResponseWriter, r *http.Request, code connect.Code, cause error) {
	refusal := connect.NewError(code, cause)
	addDetail(refusal, &errdetails.ErrorInfo{Domain: "lineval", Reason: fault.Of(cause).Reason})
	_ = connect.NewErrorWriter().Write(w, r, refusal) // It fails only if the caller has left.
}

type (
	request = connect.Request[dynamicpb.Message]
	message = dynamicpb.Message
)

func (a API) forward(method protoreflect.MethodDescriptor) http.Handler {
	path := pathOf(method)
	options := connect.WithHandlerOptions(
		connect.WithSchema(method), connect.WithReadMaxBytes(limit.MaxRequestBytes),
		connect.WithCodec(strictJSON("json")), connect.WithCodec(strictJSON("json; charset=utf-8")),
		connect.WithRequestInitializer(func(_ connect.Spec, empty any) error {
			*empty.(*message) = *dynamicpb.NewMessage(method.Input())
			return nil
		}))
	if !method.IsStreamingServer() {
		return connect.NewUnaryHandler(path, func(ctx context.Context, req *request) (*connect.Response[message], error) {
			reply := dynamicpb.NewMessage(method.Output())
			if err := a.Conn.Invoke(withTrace(ctx, req), path, req.Msg, reply); err != nil {
				return nil, toConnect(err)
			}
			return connect.NewResponse(reply), nil
		}, options)
	}
	return connect.NewServerStreamHandler(path, func(ctx context.Context, req *request, out *connect.ServerStream[message]) error {
		in, err := a.Conn.NewStream(withTrace(ctx, req), &grpc.StreamDesc{ServerStreams: true}, path)
		if err != nil {
			return toConnect(err)
		}
		// A failure to send shows in what is received.
		_, _ = in.SendMsg(req.Msg), in.CloseSend()
		for {
			reply := dynamicpb.NewMessage(method.Output())
			if err := in.RecvMsg(reply); errors.Is(err, io.EOF) {
				return nil
			} else if err != nil {
				return toConnect(err)
			}
			if err := out.Send(reply); err != nil {
				return err
			}
		}
	}, options)
}

// withTrace lets a run's spans join the caller's trace.
func withTrace(ctx context.Context, req *request) context.Context {
	return metadata.NewOutgoingContext(ctx, metadata.MD{
		"traceparent": req.Header().Values("Traceparent"), "tracestate": req.Header().Values("Tracestate"),
	})
}

func toConnect(err error) error {
	s := status.Convert(err)
	converted := connect.NewError(connect.Code(s.Code()), errors.New(s.Message()))
	for _, detail := range s.Proto().GetDetails() {
		addDetail(converted, detail)
	}
	return converted
}

func addDetail(to *connect.Error, detail proto.Message) {
	if packed, err := connect.NewErrorDetail(detail); err == nil {
		to.AddDetail(packed)
	}
}

// strictJSON refuses a misspelt field, which Connect's own codec would drop.
type strictJSON string

func (c strictJSON) Name() string { return string(c) }

func (strictJSON) Marshal(m any) ([]byte, error) { return protojson.Marshal(m.(proto.Message)) }

func (strictJSON) Unmarshal(data []byte, m any) error {
	return protojson.Unmarshal(data, m.(proto.Message))
}
