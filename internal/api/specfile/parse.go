package specfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/lineval/lineval/internal/api/textfile"
)

// parse reads YAML or JSON into one kind of tree, which knows its lines.
func parse(data []byte, name string) (*yaml.Node, error) {
	text, err := textfile.Decode(data)
	if err != nil {
		return nil, err
	}
	data = []byte(text)
	// YAML parsers refuse some valid JSON, such as surrogate pairs.
	jsonErr := json.Unmarshal(data, new(json.RawMessage))
	if jsonErr == nil {
		p := jsonParser{data: data, decoder: json.NewDecoder(bytes.NewReader(data)), line: 1}
		p.decoder.UseNumber()
		return p.value()
	}
	syntax, broken := errors.AsType[*json.SyntaxError](jsonErr)
	if broken && strings.EqualFold(filepath.Ext(name), ".json") {
		return nil, fmt.Errorf("line %d: this isn't JSON: %w", lineAt(data, int(syntax.Offset)-1), syntax)
	}
	return parseYAML(data)
}

func parseYAML(data []byte) (*yaml.Node, error) {
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	var root *yaml.Node
	for {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF) && root == nil:
			return nil, errEmpty
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, errors.New(strings.TrimPrefix(err.Error(), "yaml: ") + likelyCause(data))
		case isNull(document.Content[0]):
		case root != nil:
			return nil, fmt.Errorf("line %d: a second document starts here, and a file holds one", document.Line)
		default:
			root = document.Content[0]
		}
	}
}

// likelyCause names a mistake that an editor doesn't show and the parser doesn't explain.
func likelyCause(data []byte) string {
	for _, slip := range [][2]string{
		{"(?m)^```", "is a Markdown code fence; delete it"},
		{`(?m)^ *\t+ *\S`, "is indented with a tab; YAML takes spaces"},
		{`(?m)^[ -]*(\w+:)?\x{A0}`, "has a no-break space, as from a web page; type a plain one"},
	} {
		if at := regexp.MustCompile(slip[0]).FindIndex(data); at != nil {
			return fmt.Sprintf(" (line %d %s)", lineAt(data, at[0]), slip[1])
		}
	}
	return "; a text with any of : # ? , [ ] { } may need quotes"
}

func lineAt(data []byte, offset int) int {
	return 1 + bytes.Count(data[:min(max(offset, 0), len(data))], []byte("\n"))
}

// jsonParser turns valid JSON into nodes.
type jsonParser struct {
	data    []byte
	decoder *json.Decoder
	offset  int64
	line    int
}

func (p *jsonParser) value() (*yaml.Node, error) {
	token, err := p.decoder.Token()
	if err != nil {
		return nil, err
	}
	end := p.decoder.InputOffset()
	p.line += bytes.Count(p.data[p.offset:end], []byte("\n"))
	p.offset = end
	node := &yaml.Node{Kind: yaml.ScalarNode, Line: p.line}
	switch token := token.(type) {
	case json.Delim:
		return node, p.children(node, token)
	case string:
		node.Tag, node.Value, node.Style = "!!str", token, yaml.DoubleQuotedStyle
	case json.Number:
		node.Tag, node.Value = "!!float", token.String()
	case bool:
		node.Tag, node.Value = "!!bool", strconv.FormatBool(token)
	default:
		node.Tag = "!!null"
	}
	return node, nil
}

func (p *jsonParser) children(node *yaml.Node, opening json.Delim) error {
	node.Kind = yaml.SequenceNode
	if opening == '{' {
		node.Kind = yaml.MappingNode
	}
	for p.decoder.More() {
		child, err := p.value()
		if err != nil {
			return err
		}
		node.Content = append(node.Content, child)
	}
	_, err := p.decoder.Token()
	return err
}

func isNull(node *yaml.Node) bool {
	return node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null"
}
