package chat

import (
	"bytes"
	"compress/zlib"
	"encoding/base64"
	"fmt"
	"image"
	_ "image/gif" // Each format registers how to read its size.
	_ "image/jpeg"
	_ "image/png"
	"io"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/tidwall/gjson"
	_ "golang.org/x/image/webp"
)

// FileKind says what media is.
type FileKind string

// The kinds of media.
const (
	Image    FileKind = "image"
	Document FileKind = "document"
	// Recording is sound or video.
	Recording FileKind = "recording"
)

// File is media, inline or by reference.
type File struct {
	Kind FileKind
	// Type is a media type, and Data is in base64. Both are for an inline file.
	Type, Data string
	URL        string

	// detail is OpenAI's setting, and dataPath is where the block holds the data.
	detail, dataPath string
}

// NewFile returns the part for a file. One that providers don't take becomes a text that names it.
func NewFile(mediaType string, data []byte) Part {
	file := &File{Kind: Image, Type: mediaType, Data: base64.StdEncoding.EncodeToString(data)}
	switch {
	case len(data) > 0 && mediaType == "application/pdf":
		file.Kind = Document
	case len(data) == 0 || !slices.Contains([]string{"image/png", "image/jpeg", "image/gif", "image/webp"}, mediaType):
		return Part{Kind: Text, Text: fmt.Sprintf("[a file of %d bytes, of the type %.100q, which can't be shown]", len(data), mediaType)}
	}
	return Part{Kind: Media, File: file}
}

// Noun names the file in a marker.
func (f *File) Noun() string { return string(f.Kind) }

// isPortable reports whether every format can hold the file.
func (f *File) isPortable() bool {
	return f.Kind == Image && f.Data+f.URL != "" || f.Kind == Document && f.Data != ""
}

func (f *File) url() string {
	if f.Data == "" {
		return f.URL
	}
	return "data:" + f.Type + ";base64," + f.Data
}

// isMedia goes by a block's type. A document that is given as text is no media.
func isMedia(kind, sourceKind string) bool {
	for word := range strings.SplitSeq(kind, "_") {
		switch word {
		case "image", "screenshot", "audio", "video", "file", "document":
			return sourceKind != "text" && sourceKind != "content" && kind != "file_search_call" && kind != "file_citation"
		}
	}
	return false
}

var dataPaths = []string{
	"source.data", "source.url", "image_url.url", "image_url", "file.file_data", "file_data", "file_url",
	"input_audio.data", "video_url.url", "data", "result",
}

func readFile(block gjson.Result, kind string) *File {
	f := &File{Kind: Image, Type: block.Get("source.media_type").Str, detail: firstOf(block, "image_url.detail", "detail").Str}
	switch {
	case strings.Contains(kind, "audio"), strings.Contains(kind, "video"):
		f.Kind = Recording
	case strings.Contains(kind, "file"), strings.Contains(kind, "document"):
		f.Kind = Document
	}
	for _, path := range dataPaths {
		value := block.Get(path).Str
		if value == "" {
			continue
		}
		header, data, inline := strings.Cut(value, ";base64,")
		switch f.dataPath = path; {
		case inline && strings.HasPrefix(header, "data:"):
			f.Type, f.Data = header[len("data:"):], data
		case strings.HasSuffix(path, "url"):
			f.URL = value
		default:
			f.Data = value
		}
		break
	}
	return f
}

// tokens goes by pixels or pages, as providers do. Where those can't be read,
// it goes by the bytes of the block.
func (f *File) tokens(format Format, blockBytes int) int {
	const smallImage, largeImage, bytesPerToken, pageTokens = 85, 1500, 100, 2000
	data := base64.NewDecoder(base64.StdEncoding, strings.NewReader(f.Data))
	switch {
	case f.detail == "low":
		return smallImage
	case f.Kind == Image:
		if size, _, err := image.DecodeConfig(data); err == nil {
			return imageTokens(format, f.detail, size.Width, size.Height)
		}
	case f.Kind == Document:
		if pages := countPages(data); pages > 0 {
			return pages * pageTokens
		}
	}
	return min(max(blockBytes/bytesPerToken, smallImage), largeImage)
}

// imageTokens counts the squares that a provider cuts an image into, up to the
// number at which it shrinks the image.
func imageTokens(format Format, detail string, width, height int) int {
	squares := func(side, most int) int {
		return min(min((width+side-1)/side, most)*min((height+side-1)/side, most), most)
	}
	switch {
	case format == Anthropic:
		return squares(28, 4784)
	case detail == "high":
		return (squares(32, 2500)*6 + 4) / 5
	}
	return (squares(32, 10000)*6 + 4) / 5
}

var (
	pdfPage    = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`/Type\s*/Page\b`) })
	pdfObjects = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?s)/ObjStm\b.{0,200}?stream\r?\n`) })
)

// countPages finds a PDF's page objects, which may be in compressed streams.
func countPages(file io.Reader) int {
	pdf, _ := io.ReadAll(file)
	pages, unpackLimit := len(pdfPage().FindAllIndex(pdf, -1)), 8*len(pdf)
	for _, at := range pdfObjects().FindAllIndex(pdf, -1) {
		if stream, err := zlib.NewReader(bytes.NewReader(pdf[at[1]:])); err == nil {
			objects, _ := io.ReadAll(io.LimitReader(stream, int64(unpackLimit)))
			pages, unpackLimit = pages+len(pdfPage().FindAllIndex(objects, -1)), unpackLimit-len(objects)
		}
	}
	return pages
}
