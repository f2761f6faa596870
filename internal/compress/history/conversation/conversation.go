// Package conversation keeps a list of messages within a token budget. Runs,
// Compress and the proxy all fit, render and count through it. It does no I/O,
// and the same calls give the same prompts.
//
// A list is a head, which always stays whole, and then steps. Each text of a step
// is an item, which package compact gives a tier. The newest steps stay messages,
// and what is kept of the older ones is quoted in a digest at the end of the head.
//
// Stored notes are rendered by this package, so how it reads a message into items
// and how it words a digest can never change. A change needs a new kind of note.
package conversation

import (
	"cmp"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/chat"
	"github.com/lineval/lineval/internal/compress/history/compact"
	"github.com/lineval/lineval/internal/compress/history/layout"
	"github.com/lineval/lineval/internal/compress/history/recall"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// Options are what a conversation keeps for all its life.
type Options struct {
	// Strategy may lack its defaults. See [WithDefaults].
	Strategy *pb.ContextStrategy
	// Format is that of the prompts. Default: OpenAI Chat.
	Format chat.Format
	// Vars are for the templates of a compressor's model.
	Vars map[string]string
}

// Conversation is a list of messages, and how its prompts show them. It is not
// safe for concurrent use.
type Conversation struct {
	strategy  *pb.ContextStrategy
	format    chat.Format
	compactor *compact.Compactor
	counter   layout.Counter

	history
	// fixed is what a request holds beside its list.
	fixed fixed
	// view is how the last prompt showed the history.
	view
	// budget is that of the last Fit.
	budget int

	// answers are to the requests of the compaction under way, and pending is the last request.
	answers compact.Answers
	pending *compact.Request

	index  recall.Index
	digest digestCache
	hash   runningHash
}

type fixed struct {
	system string
	tools  []string
	tokens int
	// peekTokens is the peek tool's part of that, and unsentTokens the same if it isn't among the tools.
	peekTokens, unsentTokens int
}

// targetFraction is lower than for plain texts, since a provider's cache loses the whole
// digest at each compaction.
const targetFraction = 0.51

// WithKind returns a copy of a strategy that has a kind. With none it is distance if it
// has a budget, and else simple: the last step alone, which runs of plain texts
// default to, is of no use to a conversation.
func WithKind(given *pb.ContextStrategy) *pb.ContextStrategy {
	chosen := &pb.ContextStrategy{Kind: &pb.ContextStrategy_Simple{Simple: &pb.SimpleContext{}}}
	if given.GetTokenBudget() != 0 {
		chosen.Kind = &pb.ContextStrategy_Distance{Distance: &pb.DistanceContext{}}
	}
	proto.Merge(chosen, given)
	return chosen
}

// WithDefaults returns a copy of a strategy with its kind and a conversation's defaults.
func WithDefaults(given *pb.ContextStrategy) *pb.ContextStrategy {
	chosen := WithKind(given)
	if d := chosen.GetDistance(); d != nil {
		d.TargetFraction = cmp.Or(d.GetTargetFraction(), targetFraction)
	}
	return compact.WithDefaults(chosen)
}

// New starts an empty conversation. An error names a field under "context".
func New(options Options) (*Conversation, error) {
	strategy := WithDefaults(options.Strategy)
	compactor, err := compact.New(strategy, "", options.Vars)
	if err != nil {
		return nil, fault.Under("context", err)
	}
	c := &Conversation{
		strategy: strategy, format: cmp.Or(options.Format, chat.OpenAI), compactor: compactor, counter: compactor.Counter,
		budget: int(strategy.GetTokenBudget()), digest: digestCache{quotes: map[quoteKey]*block{}},
	}
	c.host, c.pinned = none, strategy.GetDistance().GetPinnedSteps()
	c.countFixed("", nil)
	return c, nil
}

// Format returns the format of the prompts.
func (c *Conversation) Format() chat.Format { return c.format }

// SetFixed says what requests hold beside the list, which counts toward the budget.
// system is the JSON of a field such as Anthropic's `system`, or "", and tools are
// the JSON of each definition. With allow_peek, [PeekTool] counts even if it isn't
// among them. Sending it is the caller's job.
func (c *Conversation) SetFixed(system string, tools []string) {
	if system != c.fixed.system || !slices.Equal(tools, c.fixed.tools) {
		c.countFixed(system, tools)
	}
}

func (c *Conversation) countFixed(system string, tools []string) {
	perMessage, perPrompt := c.counter.Overhead()
	c.fixed = fixed{system: system, tools: slices.Clone(tools), tokens: perPrompt}
	if system != "" {
		c.fixed.tokens += perMessage + c.format.CountJSON(c.counter.Counter, system)
	}
	if c.strategy.GetDistance().GetAllowPeek() {
		peek := c.format.WriteTool(PeekTool)
		if c.fixed.peekTokens = c.format.CountJSON(c.counter.Counter, peek); !slices.Contains(tools, peek) {
			c.fixed.unsentTokens = c.fixed.peekTokens
		}
		if !slices.ContainsFunc(tools, func(tool string) bool { return chat.ToolName(tool) == PeekTool.Name }) {
			c.fixed.tokens += c.fixed.peekTokens
		}
	}
	for _, tool := range tools {
		c.fixed.tokens += c.format.CountJSON(c.counter.Counter, tool)
	}
}

// Append adds messages, converted to the conversation's format if they aren't in it.
// The caller sees to it that calls and results pair, as with [chat.Check].
func (c *Conversation) Append(messages ...chat.Message) {
	for _, m := range c.format.Convert(messages) {
		c.add(m)
	}
}

// Len counts the messages.
func (c *Conversation) Len() int { return len(c.messages) }

// Message returns a message as it was appended.
func (c *Conversation) Message(index int) chat.Message { return c.messages[index].Message }

// Refresh replaces a message with one that is the [chat.Message.SameAs] it, as
// when a client has moved its cache breakpoints.
func (c *Conversation) Refresh(index int, same chat.Message) {
	m := c.messages[index]
	m.Message, m.last = same, nil
}

// Steps counts the assistant's replies after the head.
func (c *Conversation) Steps() int32 { return c.step }

// HeadTokens counts what every prompt holds whole. The rest of the budget is the room.
func (c *Conversation) HeadTokens() int { return c.count(c.arrange(view{})) }

// Items returns every item, oldest first. The caller doesn't change them.
func (c *Conversation) Items() []*layout.Item { return c.items }

// MessageOf returns the index of the message that holds an item.
func (c *Conversation) MessageOf(item *layout.Item) int { return c.owner(item.Key).index }

// ShowsWhole reports whether the last prompt has all of an item's text.
func (c *Conversation) ShowsWhole(item *layout.Item) bool {
	e := c.layout.Covering(item.Key)
	return item.Raw == "" || e != nil && !e.IsFold() && e.Text == item.Raw
}

// Describe says how the last prompt showed an item. It fills in all but the handle.
func (c *Conversation) Describe(item *layout.Item) *pb.ContextItem {
	return withID(item, c.compactor.Describe(c.layout, item))
}
