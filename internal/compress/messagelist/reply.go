package messagelist

import (
	"errors"
	"slices"

	"google.golang.org/protobuf/types/known/structpb"

	"github.com/lineval/lineval/internal/api/handle"
	"github.com/lineval/lineval/internal/compress/history/compact"
	"github.com/lineval/lineval/internal/compress/history/conversation"
	"github.com/lineval/lineval/internal/compress/history/layout"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// Compress fits the list, making the calls that its strategy needs through call.
// The reply's items and messages are shared with later replies, so the caller doesn't change them.
func (l *List) Compress(call func(*compact.Request) (compact.Result, error)) (*pb.CompressResponse, error) {
	fitted, err := l.FitWith(conversation.Limits{Reserved: int(l.req.GetReservedTokens()), DropReasoning: l.req.GetDropReasoning()}, call)
	if err != nil {
		return nil, err
	}
	res := &pb.CompressResponse{
		Prompt: &pb.Prompt{Step: l.Steps() + 1, TokenCount: int32(fitted.Tokens)}, Format: string(l.Format()),
		Warnings: slices.Concat(l.warnings, fitted.Warnings), Compacted: fitted.Compacted, State: l.State(),
		Items: l.hiddenItems(len(fitted.Note) > 0),
	}
	err = errors.Join(l.writeMessages(res, fitted.Prompt), l.writePeekTool(res))
	l.req, l.warnings = nil, nil
	return res, err
}

func (l *List) writePeekTool(res *pb.CompressResponse) (err error) {
	if !l.context.GetDistance().GetAllowPeek() {
		return nil
	}
	tool := l.Format().WriteTool(conversation.PeekTool)
	if len(l.req.GetMessagesJson()) > 0 {
		res.PeekToolJson = []byte(tool)
		return nil
	}
	res.PeekTool, err = toStruct(tool)
	return err
}

// writeMessages answers in kind.
func (l *List) writeMessages(res *pb.CompressResponse, prompt conversation.Prompt) (err error) {
	for i, source := range prompt.Sources {
		res.SourceIndexes = append(res.SourceIndexes, int32(source))
		if !l.req.GetMediaRefs() {
			continue
		}
		var paths [][]string
		prompt.Messages[i].Raw, paths = prompt.Messages[i].WithoutMediaData()
		for _, path := range paths {
			res.MediaRefs = append(res.MediaRefs, &pb.MediaRef{Message: int32(i), Path: path})
		}
	}
	if given := l.req.GetMessagesJson(); len(given) > 0 {
		if res.MessagesJson = given; prompt.Changed || len(res.MediaRefs) > 0 {
			res.MessagesJson = l.Format().Write(prompt.Messages)
		}
		return nil
	}
	edited := map[string]*structpb.Struct{}
	for i, m := range prompt.Messages {
		if source := prompt.Sources[i]; source >= 0 && m.Raw == l.messages[source].Raw {
			res.Messages = append(res.Messages, l.req.GetMessages()[source])
			continue
		}
		if edited[m.Raw] = l.edited[m.Raw]; edited[m.Raw] == nil {
			if edited[m.Raw], err = toStruct(m.Raw); err != nil {
				return err
			}
		}
		res.Messages = append(res.Messages, edited[m.Raw])
	}
	l.edited = edited
	return nil
}

// hiddenItems describes the texts that aren't shown whole. Only a new layout changes that.
func (l *List) hiddenItems(newLayout bool) (items []*pb.ContextItem) {
	if l.described == nil {
		l.described = map[*layout.Item]*pb.ContextItem{}
	}
	for _, item := range l.Items() {
		isShortCall := item.Kind == layout.Arguments && len(item.Sections) == 0
		if item.Kind == layout.Media || item.Kind == layout.OldDigest || isShortCall || l.ShowsWhole(item) {
			continue
		}
		if last := l.described[item]; last == nil || newLayout {
			described := l.Describe(item)
			if described.RawData, described.Handle = "", last.GetHandle(); last == nil {
				described.Handle = handle.Of(item.Raw)
			}
			l.described[item] = described
		}
		items = append(items, l.described[item])
	}
	return items
}

// TextOf returns the whole text of one of a reply's items.
func (l *List) TextOf(item *pb.ContextItem) string {
	items := l.Items()
	return items[int(item.GetId())-items[0].Key].Raw
}
