package recorded

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"hash/maphash"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	lru "github.com/hashicorp/golang-lru/v2"
	"google.golang.org/protobuf/proto"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/api/limit"
	"github.com/lineval/lineval/internal/chat"
	"github.com/lineval/lineval/internal/compress/history/compact"
	"github.com/lineval/lineval/internal/compress/history/conversation"
	"github.com/lineval/lineval/internal/provider/model/wire"
	"github.com/lineval/lineval/internal/store"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// The runs that the service keeps in memory between requests. That only saves time.
const mostRuns, mostBytes = 1024, 128 << 20

// Service serves the Record RPC. It is safe for concurrent use.
type Service struct {
	recorder *Recorder
	// locks let one request at a time have a run.
	locks [256]sync.Mutex
	seed  maphash.Seed

	mu    sync.Mutex
	runs  *lru.Cache[string, held]
	bytes int
}

// held is a run in memory, with about the size of its messages.
type held struct {
	*Run
	bytes int
}

// NewService returns a service with no run in memory.
func NewService(recorder *Recorder) *Service {
	s := &Service{recorder: recorder, seed: maphash.MakeSeed()}
	// Only a size below 1 is an error.
	s.runs, _ = lru.NewWithEvict(mostRuns, func(_ string, run held) { s.bytes -= run.bytes })
	return s
}

// Record does what the RPC of that name says.
func (s *Service) Record(ctx context.Context, req *pb.RecordRequest) (*pb.RecordResponse, error) {
	if req.GetRunId() == "" {
		return nil, fault.Field("run_id", "is required")
	}
	if err := limit.CheckID(req.GetRunId()); err != nil {
		return nil, fault.Under("run_id", err)
	}
	given, err := readRequest(req)
	if err != nil {
		return nil, err
	}
	lock := &s.locks[maphash.String(s.seed, req.GetRunId())%uint64(len(s.locks))]
	lock.Lock()
	defer lock.Unlock()
	run, err := s.take(ctx, given)
	if err != nil {
		return nil, err
	}
	// After an error the run is read from the store again, so the request has changed nothing.
	res, err := given.apply(ctx, run.Run)
	if err == nil {
		err = run.Commit(ctx)
	}
	if err != nil {
		return nil, err
	}
	res.Run = proto.CloneOf(run.Head().GetRun())
	run.bytes += len(req.GetMessagesJson())
	s.put(run)
	if size := proto.Size(res); size > limit.MaxBytes {
		return nil, fault.New(fault.Exhausted, "REPLY_TOO_LARGE", "the prompt's changed messages are %d bytes, and a reply holds 4 MiB; lower the budget", size)
	}
	return res, nil
}

// take returns the run from memory if the store has no later one, or else reads or starts it.
func (s *Service) take(ctx context.Context, given *request) (run held, err error) {
	s.mu.Lock()
	run, _ = s.runs.Peek(given.GetRunId())
	s.runs.Remove(given.GetRunId())
	s.mu.Unlock()
	stored, err := s.recorder.Store.GetRun(ctx, given.GetRunId())
	switch {
	case fault.Is(err, store.ReasonRunNotFound) && given.GetAfter() == 0:
		run, err := s.start(given)
		return held{Run: run}, err
	case err != nil:
		return held{}, err
	case run.Run != nil && run.stored.Key == stored.Key && run.Seq() == stored.Seq:
		return run, nil
	case stored.Head.GetExchange() != nil:
		return held{}, fault.New(fault.AlreadyExists, store.ReasonRunExists, "the run %q is a proxy's; choose another id", given.GetRunId())
	}
	loaded, err := s.recorder.Load(ctx, stored)
	if err != nil {
		return held{}, err
	}
	run = held{Run: loaded}
	for _, m := range loaded.Messages() {
		run.bytes += len(m.Raw)
	}
	return run, nil
}

func (s *Service) put(run held) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.runs.Add(run.ID(), run)
	for s.bytes += run.bytes; s.bytes > mostBytes && s.runs.Len() > 1; {
		s.runs.RemoveOldest()
	}
}

func (s *Service) start(given *request) (*Run, error) {
	format := cmp.Or(chat.Detect(given.messages, given.tools), chat.OpenAI)
	if given.GetFormat() != "" {
		var err error
		if format, err = chat.ParseFormat(given.GetFormat()); err != nil {
			return nil, err
		}
	}
	run, err := s.recorder.New(Options{ID: given.GetRunId(), Format: format, Context: given.GetContext(), Labels: given.GetLabels()})
	if err != nil {
		return nil, err
	}
	return run, s.recorder.CheckModel(run.context)
}

// CheckModel refuses a strategy whose model can't be called.
func (r *Recorder) CheckModel(strategy *pb.ContextStrategy) error {
	if path, model := compact.Model(conversation.WithDefaults(strategy)); model != nil {
		return fault.Under("context."+path, r.Supplier.Models.Check(model))
	}
	return nil
}

// request is a RecordRequest with its lists split.
type request struct {
	*pb.RecordRequest
	messages, tools []string
}

func readRequest(req *pb.RecordRequest) (given *request, err error) {
	given = &request{RecordRequest: req}
	for _, field := range []struct {
		name string
		data []byte
	}{{"system_json", req.GetSystemJson()}, {"tools_json", req.GetToolsJson()}, {"usage_json", req.GetUsageJson()}} {
		if len(field.data) > 0 && (!json.Valid(field.data) || !utf8.Valid(field.data)) {
			return nil, fault.Field(field.name, "isn't JSON in UTF-8")
		}
	}
	if len(req.GetToolsJson()) > 0 {
		if given.tools, err = chat.Split(req.GetToolsJson()); err != nil {
			return nil, fault.Field("tools_json", "must be a JSON array")
		}
	}
	if len(req.GetMessagesJson()) > 0 {
		given.messages, err = chat.Split(bytes.TrimPrefix(req.GetMessagesJson(), []byte("\uFEFF")))
	}
	return given, err
}

func (req *request) apply(ctx context.Context, run *Run) (*pb.RecordResponse, error) {
	messages, err := req.newMessages(run)
	if err != nil {
		return nil, err
	}
	format, history := run.preamble.Format, run.History()
	if reply := firstReply(messages); len(reply) > 0 {
		call := Call{Model: req.GetModel(), Reply: reply}
		// If the run had some of the messages already, the usage was that of a reply among those.
		if len(req.GetUsageJson()) > 0 && len(messages) == len(req.messages) {
			call.Usage = wire.Usage(format, `{"usage":`+string(req.GetUsageJson())+`}`)
		}
		run.recallPrompt()
		run.Answer(call)
	}
	res := &pb.RecordResponse{}
	tools := run.preamble.Tools
	if len(req.GetToolsJson()) > 0 {
		tools = req.tools
	}
	if run.context.GetDistance().GetAllowPeek() {
		definition := format.WriteTool(conversation.PeekTool)
		isPeek := func(tool string) bool { return chat.ToolName(tool) == conversation.PeekTool.Name }
		if res.PeekToolJson = []byte(definition); !slices.ContainsFunc(tools, isPeek) {
			tools = append(slices.Clip(tools), definition)
		}
	}
	run.Append(messages...)
	run.SetFixed(cmp.Or(string(req.GetSystemJson()), run.preamble.System), tools)
	switch req.GetAction().(type) {
	case *pb.RecordRequest_Fit:
		return res, req.fit(ctx, run, res)
	case *pb.RecordRequest_Peek:
		text, isError := history.Peek(req.GetPeek())
		res.Peek = &pb.AnswerPeekResponse{Text: strings.ToValidUTF8(text, "\uFFFD"), IsError: isError}
	case *pb.RecordRequest_Finish:
		run.Finish()
	}
	return res, nil
}

// newMessages leaves out those that the run already has, as it does when a request is sent again.
func (req *request) newMessages(run *Run) ([]chat.Message, error) {
	history, after := run.History(), int(req.GetAfter())
	if after < 0 || after > history.Len() {
		return nil, fault.Field("after", "is %d, but the run has %d messages", after, history.Len())
	}
	messages, err := run.preamble.Format.ReadEach(req.messages)
	if err != nil {
		return nil, err
	}
	for ; after < history.Len(); after, messages = after+1, messages[1:] {
		if len(messages) == 0 || !messages[0].SameAs(history.Message(after)) {
			return nil, fault.New(fault.Aborted, "ALREADY_RECORDED", "the run already has another message %d; a recorded history only grows", after)
		}
	}
	var last []chat.Message
	if history.Steps() > 0 {
		last = run.steps[history.Steps()-1].messages
	}
	if chat.Check(slices.Concat(last, messages)) == nil {
		return messages, nil
	}
	// A result may answer an earlier step's call, and an error counts messages from the first.
	return messages, chat.Check(append(run.Messages(), messages...))
}

func firstReply(messages []chat.Message) []chat.Message {
	end := 0
	for end < len(messages) && messages[end].Role == chat.Assistant && (end == 0 || !chat.StartsReply(messages, end)) {
		end++
	}
	return messages[:end]
}

func (req *request) fit(ctx context.Context, run *Run, res *pb.RecordResponse) error {
	if run.History().Len() == 0 {
		return fault.Field("messages_json", "the run has no message to fit")
	}
	fitted, err := run.Fit(ctx, req.GetDropReasoning())
	if err != nil {
		return err
	}
	res.TokenCount, res.Compacted, res.Warnings = int32(fitted.Tokens), run.prompt.compacted, fitted.Warnings
	for i, source := range fitted.Sources {
		message := &pb.FittedMessage{Source: int32(source)}
		if m := fitted.Messages[i]; source < 0 || m.Raw != run.History().Message(source).Raw {
			raw, paths := m.WithoutMediaData()
			message.Json = []byte(raw)
			for _, path := range paths {
				res.MediaRefs = append(res.MediaRefs, &pb.MediaRef{Message: int32(i), Path: path})
			}
		}
		res.Messages = append(res.Messages, message)
	}
	return nil
}
