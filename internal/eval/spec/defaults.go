// Package spec fills in the defaults of a run's spec, and applies overrides to it.
package spec

import (
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/lineval/lineval/internal/compress/history/conversation"
	pb "github.com/lineval/lineval/proto/lineval/v1"
	"github.com/lineval/lineval/strategies"
)

const (
	defaultMaxSteps       = 100
	defaultCommandTimeout = time.Minute
	defaultAgentTimeout   = time.Hour
	defaultEndMarker      = "[END]"
)

// WithDefaults returns a copy with every default filled in. Runs store this
// form, so a later change of a default leaves them as they were.
func WithDefaults(submitted *pb.RunSpec) *pb.RunSpec {
	s := proto.CloneOf(submitted)
	s.Input = new(s.GetInput())
	s.CheckInput = new(s.GetCheckInput())
	if IsConversation(s) {
		setConversationDefaults(s)
	}
	s.Context = strategies.WithDefaults(s.GetContext())
	if s.Limits == nil {
		s.Limits = &pb.Limits{}
	}
	if s.Limits.GetMaxSteps() == 0 {
		s.Limits.MaxSteps = defaultMaxSteps
	}
	if s.GetEval().GetAgent() != nil && s.Limits.GetTimeout().AsDuration() == 0 {
		s.Limits.Timeout = durationpb.New(defaultAgentTimeout)
	}
	// The visit returns no error.
	_ = Each(s, func(_ string, c *pb.CommandEval) error {
		c.Timeout = timeoutOrDefault(c.GetTimeout())
		return nil
	})
	return s
}

// IsConversation reports whether a spec's history is messages, and not plain outputs and feedback.
func IsConversation(s *pb.RunSpec) bool {
	script := s.GetEval().GetScript()
	return len(s.GetTools())+len(s.GetMcpServers())+len(s.GetMessages())+len(s.GetTurns())+len(script.GetReplies()) > 0 ||
		script.GetRepliesVar() != "" || s.GetFeedback().GetUser() != nil || s.GetEval().GetAgent() != nil
}

func setConversationDefaults(s *pb.RunSpec) {
	s.Context = conversation.WithDefaults(s.GetContext())
	for _, server := range s.GetMcpServers() {
		server.Timeout = timeoutOrDefault(server.GetTimeout())
	}
	if user := s.GetFeedback().GetUser(); user != nil && user.GetEndMarker() == "" {
		user.EndMarker = defaultEndMarker
	}
}

func timeoutOrDefault(given *durationpb.Duration) *durationpb.Duration {
	if given.AsDuration() == 0 {
		return durationpb.New(defaultCommandTimeout)
	}
	return given
}
