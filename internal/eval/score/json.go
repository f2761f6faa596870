package score

import (
	"maps"
	"math/big"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/lineval/lineval/internal/chat"
	"github.com/lineval/lineval/internal/eval/expr"
	"github.com/lineval/lineval/internal/text/template"
)

func fill(text string, values *expr.Values) (string, error) {
	t, err := template.Parse(text, template.Scorer, values.Vars)
	if err != nil {
		return "", err
	}
	return t.Fill(values.Text), nil
}

// fillJSON fills each text of a decoded JSON value on its own, so that what is put in stays text.
func fillJSON(value any, values *expr.Values) (gjson.Result, error) {
	var first error
	var visit func(any) any
	visit = func(value any) any {
		switch value := value.(type) {
		case string:
			filled, err := fill(value, values)
			if first == nil {
				first = err
			}
			return filled
		case []any:
			for i := range value {
				value[i] = visit(value[i])
			}
		case map[string]any:
			for key := range value {
				value[key] = visit(value[key])
			}
		}
		return value
	}
	text, err := chat.EncodeJSON(visit(value))
	if err != nil {
		return gjson.Result{}, err
	}
	return gjson.Parse(text), first
}

// sameJSON ignores spacing, the order of keys and how a number is written. With
// asWritten, a wanted text also matches the value that it spells, as "2" does 2.
func sameJSON(want, got gjson.Result, asWritten bool) bool {
	same := func(want, got gjson.Result) bool { return sameJSON(want, got, asWritten) }
	switch {
	case asWritten && want.Type == gjson.String && got.Type != gjson.String:
		return gjson.Valid(want.Str) && sameJSON(gjson.Parse(want.Str), got, false)
	case !got.Exists() || want.Type != got.Type || want.IsArray() != got.IsArray():
		return false
	case want.IsArray():
		return slices.EqualFunc(want.Array(), got.Array(), same)
	case want.IsObject():
		return maps.EqualFunc(want.Map(), got.Map(), same)
	case want.Type == gjson.Number:
		// Long ids differ in digits that a float64 drops.
		a, isWhole := new(big.Int).SetString(want.Raw, 10)
		if b, isWholeToo := new(big.Int).SetString(got.Raw, 10); isWhole && isWholeToo {
			return a.Cmp(b) == 0
		}
		return want.Num == got.Num
	}
	return want.Str == got.Str
}
