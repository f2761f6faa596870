package modeltest

import (
	"cmp"
	"crypto/sha256"
	"slices"
	"strings"

	"github.com/lineval/lineval/internal/testkit/wirecheck"
	"github.com/lineval/lineval/internal/text/tokens"
)

// Usage is what one reply was billed. Input includes CacheRead and CacheWrite.
type Usage struct{ Input, CacheRead, CacheWrite, Output int }

const (
	// lookBack is how many blocks before a breakpoint Anthropic searches for a cached prefix.
	lookBack = 20
	// mediaTokens is the price of any image or file: the least that a provider charges.
	mediaTokens = 85
)

// block is the unit of caching: a tool, a message, or one of Anthropic's content blocks.
type block struct {
	// role is "tools" for a tool's definition.
	role   string
	fields object
}

type digest [sha256.Size]byte

// extend returns the digest of a prefix that is one block longer. Key order and cache markers don't count.
func (d digest) extend(b block) digest {
	return sha256.Sum256(slices.Concat(d[:], []byte(b.role), marshal(withoutMarkers(b.fields))))
}

func withoutMarkers(value any) any {
	switch value := value.(type) {
	case object:
		kept := object{}
		for key, inner := range value {
			if key != "cache_control" && key != "prompt_cache_breakpoint" && inner != nil {
				kept[key] = withoutMarkers(inner)
			}
		}
		return kept
	case []any:
		kept := make([]any, len(value))
		for i, inner := range value {
			kept[i] = withoutMarkers(inner)
		}
		return kept
	}
	return value
}

// prompt has the prefix that ends at each block of a request.
type prompt []prefix

type prefix struct {
	digest digest
	tokens int
}

func (p prompt) tokens() int {
	if len(p) == 0 {
		return 0
	}
	return p[len(p)-1].tokens
}

func (s *Server) measure(r *Request) (p prompt) {
	sum, count := digest(sha256.Sum256([]byte(r.Format+" "+r.Model))), 0
	for _, b := range r.blocks {
		if b.role == "tools" {
			count += countText(string(marshal(withoutMarkers(b.fields))))
		} else {
			count += 1 + countValue(b.fields)
		}
		sum = sum.extend(b)
		p = append(p, prefix{sum, s.scale(count)})
	}
	return p
}

func (s *Server) scale(count int) int { return int(float64(count) * cmp.Or(s.rules.TokenRatio, 1)) }

func countText(text string) int {
	counter, _ := tokens.Get(tokens.Default) // the default always exists
	return counter.Count(text)
}

// unread are the fields that a model doesn't read.
var unread = []string{"type", "role", "id", "status", "call_id", "tool_call_id", "tool_use_id",
	"signature", "encrypted_content", "extra_content", "cache_control"}

func countValue(value any) (count int) {
	switch value := value.(type) {
	case string:
		return countText(value)
	case []any:
		for _, inner := range value {
			count += countValue(inner)
		}
	case object:
		if kind := str(value, "type"); strings.Contains(kind, "image") || strings.HasSuffix(kind, "file") || kind == "document" {
			return mediaTokens
		}
		for key, inner := range value {
			if !slices.Contains(unread, key) {
				count += countValue(inner)
			}
		}
	}
	return count
}

// bill prices a reply, and caches its prompt.
func (s *Server) bill(r *Request, response Response) Usage {
	usage := Usage{Input: response.InputTokens, Output: response.OutputTokens}
	if s.strict && usage == (Usage{}) {
		output := 1 + countText(response.Text) + countText(response.Reasoning)
		for _, call := range response.Calls {
			output += countText(call.Name) + countText(call.Arguments)
		}
		usage = Usage{Input: r.prompt.tokens(), Output: s.scale(output)}
		usage.CacheRead, usage.CacheWrite = s.useCache(r)
	}
	s.billed = append(s.billed, usage)
	return usage
}

// useCache stores the prefixes that end at breakpoints. For OpenAI, every block is one.
func (s *Server) useCache(r *Request) (read, written int) {
	var stored []prefix
	for i, p := range r.prompt {
		if p.tokens < cmp.Or(s.rules.MinCachedTokens, 1024) || r.Format == wirecheck.Anthropic && r.breakpointsAt(i) == 0 {
			continue
		}
		for _, earlier := range r.prompt[max(i-lookBack, 0) : i+1] {
			if s.cache[earlier.digest] {
				read = max(read, earlier.tokens)
			}
		}
		stored = append(stored, p)
	}
	for _, p := range stored {
		s.cache[p.digest] = true
	}
	return read, prompt(stored).tokens() - read
}

// Blocks returns the units of a request's prompt, as a cache compares them.
func (r Request) Blocks() []string {
	blocks := make([]string, len(r.blocks))
	for i, b := range r.blocks {
		blocks[i] = b.role + string(marshal(withoutMarkers(b.fields)))
	}
	return blocks
}
