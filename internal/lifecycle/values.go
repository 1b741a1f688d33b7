package lifecycle

import (
	"maps"
	"slices"
	"time"

	"github.com/stackrun/stackrun/internal/config"
)

// Release is what a stack is to deploy besides what Git says: the values of its inputs.
// They are part of the desired revision, so all that happens to a commit happens to them.
type Release struct {
	Values map[string]Value `json:"values,omitempty"`
	// Prover is the last run of the stack in promoteFrom whose values it has considered.
	Prover string `json:"prover,omitempty"`
}

// Value is the value of one input.
type Value struct {
	Value string    `json:"value"`
	By    string    `json:"by,omitempty" doc:"Who set it, here or on the stack that it came from."`
	At    time.Time `json:"at"`
	From  string    `json:"from,omitempty" doc:"The stack that it was promoted from, if it was."`
}

// ValuesFor returns the values of the inputs that some settings declare. The others are
// kept, so that reverting the commit which dropped an input brings its value back.
func (r Release) ValuesFor(settings config.Stack) (values map[string]string) {
	for key, value := range r.Values {
		if _, declared := settings.Inputs[key]; !declared {
			continue
		}
		if values == nil {
			values = map[string]string{}
		}
		values[key] = value.Value
	}
	return values
}

// SpellValues writes inputs for people. An empty value is one that is not set.
func SpellValues(values map[string]string) string {
	var words []string
	for _, key := range slices.Sorted(maps.Keys(values)) {
		if values[key] == "" {
			words = append(words, "no "+key)
		} else {
			words = append(words, key+"="+values[key])
		}
	}
	return joinWords(words)
}

// Set changes inputs, and returns the run that deploys them if one does. The stack's
// decision says why none does. Setting a value again repeats a deploy of it that failed.
func (s *State) Set(by string, values map[string]string, unset []string) (*Run, error) {
	stack := &s.Stack
	if err := s.refuseSet(values, unset); err != nil {
		return nil, err
	}
	next, changes := map[string]Value{}, map[string]string{}
	for key := range stack.ValuesFor(stack.Settings) {
		next[key] = stack.Values[key]
	}
	for key, value := range values {
		changes[key] = value
		if next[key].Value != value {
			next[key] = Value{Value: value, By: Clip(by, 300), At: s.Env.Now}
		}
	}
	for _, key := range unset {
		changes[key] = ""
		delete(next, key)
	}
	stack.Values = next
	s.audit(by, "set", nil, "%s", SpellValues(changes))
	s.revalue(Origin{By: by, Reason: Clip(by+" set "+SpellValues(changes), maxEventText), Cause: Cause{Kind: CauseInput}})
	s.Advance()
	return s.Run(stack.Decision.Run), nil
}

func (s *State) refuseSet(values map[string]string, unset []string) error {
	stack := s.Stack
	switch {
	case len(values)+len(unset) == 0:
		return Refuse("no input is named; give KEY=VALUE")
	case stack.Pull != "":
		return Refuse("stack %s is a review stack, which takes the inputs of the stack that it copies; set them there", stack.Name)
	case stack.Held(Removed):
		return Refuse("stack %s cannot run: %s", stack.Name, stack.Hold.Reason)
	}
	var promoted []string
	if from := stack.Settings.PromoteFrom; from != "" {
		promoted = stack.promotedKeys(s.peer(from))
	}
	for _, key := range slices.Concat(slices.Sorted(maps.Keys(values)), unset) {
		value, sets := values[key]
		_, declared := stack.Settings.Inputs[key]
		switch err := stack.Settings.CheckInput(key, value); {
		case sets && slices.Contains(unset, key):
			return Refuse("%s is both set and unset; name it once", Clip(key, 200))
		case slices.Contains(promoted, key) && (sets || stack.Values[key].From != ""):
			return Refuse("stack %s takes %s from %s, so set it there; to skip that, run `stackrun run %[1]s up --set %[2]s=VALUE`", stack.Name, key, stack.Settings.PromoteFrom)
		case err != nil && (sets || !declared):
			return Refuse("stack %s does not take that: %v", stack.Name, err)
		}
	}
	return nil
}

// revalue gives the desired revision the stack's values, and deploys it as a push would.
func (s *State) revalue(origin Origin) {
	stack, previous := &s.Stack, s.Stack.Desired
	if previous == nil {
		s.decide("", "", "%s, which is deployed once the stack has a commit", origin.Reason)
		return
	}
	revision := previous.With(stack.ValuesFor(stack.Settings))
	stack.Desired = &revision
	stack.proveDesired()
	changed := revision.Fingerprint != previous.Fingerprint
	switch {
	case stack.Settings.PreviewOnly && !changed:
		s.decide(revision.Commit, "", "%s, which changes nothing", origin.Reason)
	case stack.Settings.PreviewOnly:
		s.previewOnly(previous, revision)
	case stack.Pin != nil:
		stack.Behind = stack.Behind || changed
		s.decide(revision.Commit, "", "%s, but %s", origin.Reason, stack.pinned())
	case stack.Held(Broken):
		stack.Behind = stack.Behind || changed
		s.decide(stack.Decision.Commit, "", "%s, which is deployed once this is fixed: %s", origin.Reason, stack.Hold.Reason)
	default:
		s.deployFor(origin, revision)
	}
}

// promotedKeys returns the inputs whose values come from the stack in promoteFrom: those
// that both declare.
func (s Stack) promotedKeys(source Stack) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.Settings.Inputs)), func(key string) bool {
		_, shared := source.Settings.Inputs[key]
		return !shared
	})
}

// followPromotion deploys the values with which the desired code has succeeded on the stack
// in promoteFrom. It waits for a writer at work, whose end comes here again.
func (s *State) followPromotion() {
	stack := &s.Stack
	if stack.Slot != "" || stack.Desired == nil || stack.Held(Removed) {
		return
	}
	if changes := s.takePromoted(stack.Desired.Needs); len(changes) > 0 {
		from := stack.Settings.PromoteFrom
		s.revalue(Origin{Reason: Clip(SpellValues(changes)+" succeeded on "+from, maxEventText), Cause: Cause{Kind: CauseInput, Stack: from}})
	}
}

// takePromoted takes the values with which a proof was earned, and returns those that changed.
func (s *State) takePromoted(needs string) map[string]string {
	stack, from := &s.Stack, s.Stack.Settings.PromoteFrom
	if from == "" || len(stack.Settings.Inputs) == 0 {
		return nil
	}
	source := s.peer(from)
	prover := s.proverOf(source, needs)
	if prover == nil {
		return nil
	}
	fresh := prover.ID != stack.Prover
	if fresh {
		// Reverting a commit must not bring back the older values that its parent was tested with.
		if last := s.anyRun(stack.Prover); last != nil && prover.Ended.Before(last.Ended) {
			return nil
		}
	}
	stack.Prover = prover.ID
	next, changes := map[string]Value{}, map[string]string{}
	maps.Copy(next, stack.Values)
	for _, key := range stack.promotedKeys(source) {
		value := prover.Revision.Values[key]
		switch err := stack.Settings.CheckInput(key, value); {
		case value == next[key].Value, value == "" && next[key].From == "":
			continue
		case value == "":
			delete(next, key)
		case err != nil:
			// The values were tested together, so none goes on without the others.
			if fresh {
				s.decide(stack.Decision.Commit, "", "it does not take the inputs of run %s of %s: %v", prover.ID, from, err)
			}
			return nil
		default:
			next[key] = Value{Value: value, By: source.setter(key, value), At: s.Env.Now, From: from}
		}
		changes[key] = value
	}
	if len(changes) > 0 {
		stack.Values = next
		s.audit("", "promote", nil, "%s, from run %s of %s", SpellValues(changes), prover.ID, from)
	}
	return changes
}

// setter returns who gave an input a value, or "" if it has another by now.
func (r Release) setter(key, value string) string {
	if r.Values[key].Value != value {
		return ""
	}
	return r.Values[key].By
}

// setters returns who chose the values that a run would change. They are its authors as
// much as those of its commit.
func (s *State) setters(r *Run) (names []string) {
	var deployed map[string]string
	if s.Stack.Deployed != nil {
		deployed = s.Stack.Deployed.Values
	}
	for key, value := range r.Revision.Values {
		if value != deployed[key] && r.Sets[key] == value {
			names = append(names, r.By)
		} else if value != deployed[key] && !r.Kind().Apart() {
			names = append(names, s.Stack.setter(key, value))
		}
	}
	return slices.DeleteFunc(names, func(name string) bool { return name == "" })
}
