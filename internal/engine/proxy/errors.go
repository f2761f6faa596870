package proxy

import (
	"cmp"
	"io"
	"net/http"

	"github.com/lineval/lineval/internal/chat"
	"github.com/lineval/lineval/internal/provider/model/wire"
)

// errorTypes are Anthropic's, by status. OpenAI's clients go by the status alone.
var errorTypes = map[int]string{
	http.StatusUnauthorized: "authentication_error", http.StatusForbidden: "permission_error",
	http.StatusRequestEntityTooLarge: "request_too_large", http.StatusBadGateway: "api_error",
}

// writeError answers with an error of the proxy's own.
func writeError(w http.ResponseWriter, format chat.Format, status int, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = io.WriteString(w, errorBody(format, wire.Error{Type: cmp.Or(errorTypes[status], "invalid_request_error"), Message: "lineval: " + message}))
}

func errorBody(format chat.Format, e wire.Error) string {
	fields := `"type":` + quote(cmp.Or(e.Type, "api_error")) + `,"message":` + quote(e.Message)
	if format == chat.Anthropic {
		return `{"type":"error","error":{` + fields + `}}`
	}
	return `{"error":{` + fields + `,"param":null,"code":` + quoteOrNull(e.Code) + `}}`
}

// errorEvent ends a stream that has begun. Responses has the error at the top in its
// reference, and nested where its SDKs look, so it gets both.
func errorEvent(format chat.Format, e wire.Error) (name, data string) {
	switch data = errorBody(format, e); format {
	case chat.Anthropic:
		return "error", data
	case chat.Responses:
		return "error", `{"type":"error","sequence_number":0,"code":` + quoteOrNull(e.Code) + `,"message":` + quote(e.Message) + `,"param":null,` + data[1:]
	}
	return "", data
}

func quoteOrNull(text string) string {
	if text == "" {
		return "null"
	}
	return quote(text)
}
