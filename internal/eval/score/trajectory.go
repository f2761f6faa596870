package score

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/eval/expr"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// maxAtLeast bounds the work of giving each expected call its own calls.
const maxAtLeast = 1000

// An expectation is an ExpectedCall with its templates filled in.
type expectation struct {
	*pb.ExpectedCall
	arguments gjson.Result
}

func checkTrajectory(t *pb.TrajectoryScorer) error {
	if len(t.GetCalls()) == 0 && !t.GetFromTarget() && t.MaxCalls == nil {
		return fault.Field("", "set calls, from_target or max_calls")
	}
	if t.GetMaxCalls() < 0 {
		return fault.Field("max_calls", "can't be negative")
	}
	for i, call := range t.GetCalls() {
		switch path := fmt.Sprintf("calls[%d]", i); {
		case call.GetAtLeast() < 0 || call.GetAtLeast() > maxAtLeast:
			return fault.Field(path+".at_least", "must be from 0 to %d", maxAtLeast)
		case call.AtMost != nil && call.GetAtMost() < call.GetAtLeast():
			return fault.Field(path+".at_most", "must be at least %d", call.GetAtLeast())
		}
	}
	return nil
}

// expectations returns the calls that a scorer looks for in a run with these values.
func expectations(t *pb.TrajectoryScorer, values *expr.Values) ([]expectation, error) {
	var all []expectation
	for i, call := range t.GetCalls() {
		arguments, err := fillJSON(call.GetArguments().AsMap(), values)
		if err != nil {
			return nil, fault.Under(fmt.Sprintf("calls[%d].arguments", i), err)
		}
		all = append(all, expectation{call, arguments})
	}
	return all, nil
}

// targetCalls reads a target that lists the right calls.
func targetCalls(target string) ([]expectation, error) {
	list := gjson.Parse(target)
	if !gjson.Valid(target) || !list.IsArray() {
		return nil, fmt.Errorf("the target %.80q is no JSON list of calls, which trajectory.from_target needs", target)
	}
	var all []expectation
	for i, call := range list.Array() {
		if function := call.Get("function"); function.IsObject() { // As OpenAI writes a call.
			call = function
		}
		arguments := gjson.Parse(cmp.Or(call.Get("arguments").String(), call.Get("args").String(), call.Get("kwargs").String(), "{}"))
		if call.Get("name").Str == "" || !arguments.IsObject() || !gjson.Valid(arguments.Raw) {
			return nil, fmt.Errorf("call %d of the target, %.80q, needs a `name`, and an object as its `arguments`", i+1, call.Raw)
		}
		all = append(all, expectation{&pb.ExpectedCall{Name: call.Get("name").Str}, arguments})
	}
	return all, nil
}

// trajectory says whether a run made the calls that are expected, and if not, why.
func trajectory(t *pb.TrajectoryScorer, run Run) (right bool, detail string, err error) {
	expected, err := expectations(t, run.Values)
	if err == nil && t.GetFromTarget() {
		var more []expectation
		more, err = targetCalls(run.Target)
		expected = append(expected, more...)
	}
	if err != nil {
		return false, "", err
	}
	if t.MaxCalls != nil && len(run.ToolCalls) > int(t.GetMaxCalls()) {
		return false, fmt.Sprintf("calls in all: %d, and at most %d are allowed", len(run.ToolCalls), t.GetMaxCalls()), nil
	}
	var needs []need
	for _, e := range expected {
		n := need{expectation: e}
		for i, call := range run.ToolCalls {
			if e.matches(call) {
				n.calls = append(n.calls, i)
			}
		}
		switch {
		case e.AtMost != nil && len(n.calls) > int(e.GetAtMost()):
			return false, fmt.Sprintf("calls of %s: %d, and at most %d are allowed", e, len(n.calls), e.GetAtMost()), nil
		case len(n.calls) < e.least():
			return false, fmt.Sprintf("calls of %s: %d, and at least %d are needed", e, len(n.calls), e.least()), nil
		}
		needs = append(needs, slices.Repeat([]need{n}, e.least())...)
	}
	if t.GetInOrder() {
		detail = unmetInOrder(needs)
	} else {
		detail = unmetInAnyOrder(needs)
	}
	return detail == "", detail, nil
}

func (e expectation) least() int {
	if e.AtLeast == nil && e.AtMost == nil {
		return 1
	}
	return int(e.GetAtLeast())
}

func (e expectation) String() string {
	text := cmp.Or(e.GetName(), "any tool")
	if len(e.arguments.Map()) > 0 {
		text += fmt.Sprintf(" with %.300s", e.arguments.Raw)
	}
	if e.IsError != nil {
		text += map[bool]string{true: " that failed", false: " that succeeded"}[e.GetIsError()]
	}
	return text
}

func (e expectation) matches(call *pb.ToolCall) bool {
	if e.GetName() != "" && e.GetName() != call.GetName() ||
		e.IsError != nil && (call.GetResult() == nil || e.GetIsError() != call.GetResult().GetIsError()) {
		return false
	}
	var given map[string]gjson.Result
	if gjson.Valid(call.GetArguments()) { // Malformed arguments count as none.
		given = gjson.Parse(call.GetArguments()).Map()
	}
	for name, want := range e.arguments.Map() {
		if !sameJSON(want, given[name], true) {
			return false
		}
	}
	return true
}

// A need is met by one of some calls, which are given by their positions in the run.
type need struct {
	expectation
	calls []int
}

// unmetInOrder gives each need the earliest call that it can have.
func unmetInOrder(needs []need) string {
	next := 0
	for i, n := range needs {
		found, _ := slices.BinarySearch(n.calls, next)
		if found == len(n.calls) {
			return fmt.Sprintf("no call of %s comes after that of %s", n, needs[i-1])
		}
		next = n.calls[found] + 1
	}
	return ""
}

// unmetInAnyOrder looks for a bipartite matching: a loose need may have taken the
// only call that meets a strict one, and must then move to another.
func unmetInAnyOrder(needs []need) string {
	takenBy := map[int]int{}
	var meet func(i int, tried map[int]bool) bool
	meet = func(i int, tried map[int]bool) bool {
		for _, call := range needs[i].calls {
			if tried[call] {
				continue
			}
			tried[call] = true
			if other, taken := takenBy[call]; !taken || meet(other, tried) {
				takenBy[call] = i
				return true
			}
		}
		return false
	}
	for i, n := range needs {
		if !meet(i, map[int]bool{}) {
			return fmt.Sprintf("each call of %s is needed for another expected call", n)
		}
	}
	return ""
}
