package model

import "github.com/lineval/lineval/internal/chat"

// sendResponses keeps nothing on the server, since the context strategy rewrites the history.
// So reasoning must come back encrypted, to be sent again.
func (a *attempt) sendResponses() error {
	var body patches
	r := a.request
	body.set("model", r.Model.GetName())
	body.set("stream", !a.dialect.unstreamed)
	body.set("store", false)
	if !a.dialect.noEncryptedReasoning {
		body.set("include", []string{"reasoning.encrypted_content"})
	}
	if limit := r.Model.GetMaxOutputTokens(); limit > 0 {
		body.set("max_output_tokens", limit)
	}
	if r.namesTool() {
		body.set("tool_choice", map[string]string{"type": "function", "name": r.ToolChoice})
	} else if r.ToolChoice != "" && len(r.Tools) > 0 {
		body.set("tool_choice", r.ToolChoice)
	}
	body.setShared(chat.Responses, r)
	body.setRaw("input", chat.Responses.Write(r.Messages))
	return a.post(&body)
}
