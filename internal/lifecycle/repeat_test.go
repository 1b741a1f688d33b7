package lifecycle

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/config"
)

// everyOption has each option of a run set, to something other than its default.
var everyOption = config.RunOptions{
	Targets: []string{"**::web"}, TargetDependents: new(true), Replace: []string{"urn:pulumi:dev::app::t::db"}, ContinueOnError: new(true),
	ExpectNoChanges: new(true), RunProgram: new(true), Verbosity: new(3), Retries: new(2), Backoff: new(time.Minute),
}

func (b bench) startWith(operation Operation, request RunRequest) *Run {
	b.t.Helper()
	request.By = "someone"
	r, err := b.Start(operation, request)
	require.NoError(b.t, err)
	return r
}

func (b bench) rollBack(to *Run, emergency string) *Run {
	b.t.Helper()
	r, err := b.Rollback(to, RunRequest{By: "someone", Emergency: emergency})
	require.NoError(b.t, err)
	return r
}

func TestEachOptionIsHonouredOrRefused(t *testing.T) {
	refused := map[Operation][]string{
		Preview: {"ContinueOnError"}, Destroy: {"Replace", "ExpectNoChanges"},
		Refresh: {"Replace", "ExpectNoChanges", "ContinueOnError"}, Drift: {"Replace", "ExpectNoChanges", "ContinueOnError"},
		Inventory: {"Targets", "TargetDependents", "Replace", "ExpectNoChanges", "ContinueOnError", "RunProgram", "Verbosity", "Retries", "Backoff"},
	}
	require.Equal(t, reflect.TypeFor[config.Options]().NumField(), reflect.TypeFor[config.RunOptions]().NumField())
	for _, operation := range Operations {
		var got []string
		for field, value := range reflect.ValueOf(everyOption).Fields() {
			options := config.RunOptions{Targets: everyOption.Targets, Retries: everyOption.Retries}
			reflect.ValueOf(&options).Elem().FieldByName(field.Name).Set(value)
			b, _ := deployedTwice(t)
			r, err := b.Start(operation, RunRequest{By: "someone", Options: options})
			if err != nil {
				require.Regexp(t, "^--.* is only for .*up.*; leave it out$", err.Error())
				got = append(got, field.Name)
				continue
			}
			require.Equal(t, reflect.Indirect(value).Interface(), reflect.ValueOf(r.OptionsInForce()).FieldByName(field.Name).Interface(), operation)
		}
		require.ElementsMatch(t, refused[operation], got, operation)
	}

	b, _ := deployedTwice(t)
	_, err := b.Start(Destroy, RunRequest{Options: config.RunOptions{TargetDependents: new(true)}})
	require.ErrorContains(t, err, "add --target", "it would destroy everything")
	_, err = b.Start(Up, RunRequest{Options: config.RunOptions{Backoff: new(time.Minute)}})
	require.ErrorContains(t, err, "add --retries")
}

func TestAnOptionThatIsGivenWinsEvenAsZero(t *testing.T) {
	b := newBench(t)
	all := config.Options{}.With(everyOption)
	b.finish(b.write(b.pushWith("a", func(s *config.Stack) { s.Options = all })), VerdictSucceeded)
	require.Equal(t, all, b.newest().OptionsInForce())
	r := b.startWith(Up, RunRequest{Options: config.RunOptions{
		TargetDependents: new(false), ContinueOnError: new(false), ExpectNoChanges: new(false), RunProgram: new(false),
		Verbosity: new(0), Retries: new(0), Backoff: new(time.Duration(0)),
	}})
	require.Equal(t, config.Options{Targets: all.Targets, Replace: all.Replace}, r.OptionsInForce())
	b.finish(b.write(r), VerdictFailed)
	require.Equal(t, Failed, r.State)
}

func TestEachRepeatKeepsTheOptions(t *testing.T) {
	options := everyOption
	options.Targets, options.TargetDependents, options.Retries, options.Backoff = nil, nil, new(0), nil
	b, _ := deployedTwice(t)
	first := b.startWith(Up, RunRequest{Options: options})
	b.finish(b.claim(first), VerdictStopped)
	b.push("unrelated", b.Stack.Desired.Fingerprint.Files)
	require.Contains(t, b.Stack.Decision.Reason, "--expect-no-changes")

	second, err := b.Rerun(first, "someone")
	require.NoError(t, err)
	require.Equal(t, []any{options, Cause{Kind: CausePerson, Run: first.ID}}, []any{second.Options, second.Cause})
	_, err = b.Rerun(first, "someone")
	require.ErrorContains(t, err, "not the latest")

	b.TaskStopped(b.claim(second), "task", "killed")
	require.Equal(t, []any{options, Cause{Kind: CauseCrash, Run: second.ID}}, []any{b.newest().Options, b.newest().Cause})
	require.Equal(t, b.newest().ID, second.Successor())
}

func TestWhatReRunRefusesNamesTheCommand(t *testing.T) {
	many := make([]string, 50)
	for i := range many {
		many[i] = fmt.Sprint("**::name", i)
	}
	for want, start := range map[string]func(bench, *Run) *Run{
		"run app/dev destroy --retries=0": func(b bench, _ *Run) *Run {
			return b.startWith(Destroy, RunRequest{Options: config.RunOptions{Retries: new(0)}})
		},
		"run app/dev up --target '**::web' --target-dependents": func(b bench, _ *Run) *Run {
			return b.startWith(Up, RunRequest{Options: config.RunOptions{Targets: everyOption.Targets, TargetDependents: new(true)}})
		},
		"run app/dev up --target URN... --expect-no-changes": func(b bench, _ *Run) *Run {
			return b.startWith(Up, RunRequest{Options: config.RunOptions{Targets: many, ExpectNoChanges: new(true)}})
		},
		`run app/dev up --emergency --reason 'it'\''s down'`: func(b bench, _ *Run) *Run { return b.startWith(Up, RunRequest{Emergency: "it's down"}) },
		"run app/dev up --emergency --reason WHY":            func(b bench, _ *Run) *Run { return b.startWith(Up, RunRequest{Emergency: "`a`"}) },
		"rollback app/dev FIRST":                             func(b bench, first *Run) *Run { return b.rollBack(first, "") },
		"rollback app/dev FIRST --emergency --reason fire":   func(b bench, first *Run) *Run { return b.rollBack(first, "fire") },
		"restore app/dev FIRST": func(b bench, first *Run) *Run {
			first.RestorePoint = first.Attempts[0].ID
			r, err := b.Restore(first, "someone")
			require.NoError(t, err)
			return r
		},
		"restore app/dev": func(b bench, first *Run) *Run {
			r, err := b.RestoreLatest(first, "someone")
			require.NoError(t, err)
			require.Equal(t, Repair{Restore: first.Attempts[0].ID, Latest: true}, r.Repair)
			return r
		},
	} {
		for name, end := range map[string]func(bench, *Run) *Run{
			"its plan expires": func(b bench, r *Run) *Run {
				b.finish(b.claim(r), VerdictPlanned)
				b.pass(config.DefaultExpiry)
				return r
			},
			"its retry is interrupted too often": func(b bench, r *Run) *Run {
				b.TaskStopped(b.claim(r), "task", "killed")
				r = b.Run(r.RetriedBy)
				for range maxRepeats + 1 {
					b.finish(b.claim(r), VerdictInterrupted)
				}
				return r
			},
		} {
			b, first := deployedTwice(t)
			r := end(b, start(b, first))
			command := "run `stackrun " + strings.ReplaceAll(want, "FIRST", first.ID) + "`"
			require.True(t, strings.HasSuffix(r.Error, command), "%s: %s", name, r.Error)
			_, err := b.Rerun(r, "someone")
			require.ErrorContains(t, err, command, name)
		}
	}

	stored := Run{Stack: "app/dev", Operation: Up, Purpose: Rollback, Origin: Origin{Reason: "someone rolled back to run 0001"}}
	require.Equal(t, "run `stackrun rollback app/dev 0001`", stored.Again(), "it has no cause on record")
}

func TestAnEmergencyPassesWhateverAPlainRunDoes(t *testing.T) {
	b, first := deployedTwice(t)
	b.Pause("someone", "")
	held := b.push("c", "C")
	require.Equal(t, GatePaused, held.Wait.Gate)
	held = b.startWith(Up, RunRequest{Emergency: "fire"})
	for _, operation := range []Operation{Preview, Drift, Refresh} {
		b.finish(b.claim(b.startWith(operation, RunRequest{Emergency: "fire"})), VerdictSucceeded)
	}
	require.Equal(t, GatePaused, held.Wait.Gate)
	b.finish(b.write(b.rollBack(first, "fire")), VerdictSucceeded)
	require.Equal(t, first.Revision.Commit, b.Stack.Deployed.Commit)

	require.NoError(t, b.Resume("someone"))
	require.Empty(t, b.Stack.Open, "ending the pause leaves the rollback standing")
	b.Unpin("someone")
	require.Equal(t, []any{"c", Starting}, []any{b.newest().Revision.Commit, b.newest().State})
}

func TestRejectingAnEmergencyBringsBackTheDeployThatItDisplaced(t *testing.T) {
	for starter, want := range map[string]int{"": 1, "someone": 0} {
		b, _ := deployedTwice(t)
		waiting := b.push("c", "C")
		waiting.By = starter
		b.finish(b.claim(waiting), VerdictPlanned)
		urgent := b.startWith(Up, RunRequest{Emergency: "fire"})
		require.Equal(t, urgent.ID, waiting.Successor())
		b.finish(b.claim(urgent), VerdictPlanned)
		require.NoError(t, b.Reject(urgent.ID, Approver{Name: "someone"}))
		require.Len(t, b.Stack.Open, want, "a person's run may have had options, which a plain deploy would drop")
		if want > 0 {
			require.Equal(t, []any{HealthOK, StatusPending, ""}, []any{b.Stack.Health(), b.status("c"), b.newest().Emergency})
		}
	}
}

func TestRepeatingAPreviewRepairsTheStatusOfAStackThatIsOnlyPreviewed(t *testing.T) {
	previewOnly := func(s *config.Stack) { s.PreviewOnly = true }
	b := newBench(t)
	failed := b.pushWith("a", previewOnly)
	b.finish(b.claim(failed), VerdictFailed)
	require.Equal(t, StatusFailure, b.status("a"))

	again, err := b.Rerun(failed, "someone")
	require.NoError(t, err)
	_, err = b.Rerun(failed, "someone")
	require.ErrorContains(t, err, "while run "+again.ID+" is open")
	b.finish(b.claim(again), VerdictSucceeded)
	require.Equal(t, StatusSuccess, b.status("a"))

	b.finish(b.claim(b.pushWith("b", previewOnly)), VerdictFailed)
	require.ErrorContains(t, b.Stack.Repeatable(failed), "not the latest")
	b.finish(b.claim(b.startWith(Preview, RunRequest{Options: config.RunOptions{Targets: everyOption.Targets}})), VerdictSucceeded)
	require.Equal(t, StatusFailure, b.status("b"), "a part is not the whole")
	b.finish(b.claim(b.start(Preview)), VerdictSucceeded)
	require.Equal(t, StatusSuccess, b.status("b"))
}

func TestASupersededRunNamesItsSuccessor(t *testing.T) {
	b := newBench(t)
	planning := b.push("a", "A")
	attempt := b.claim(planning)
	queued := b.push("b", "B")
	last := b.push("c", "C")
	require.Equal(t, last.ID, queued.Successor())
	b.pass(time.Second)
	b.finish(attempt, VerdictPlanned)
	require.Equal(t, last.ID, planning.Successor(), "though that was queued before it was superseded")

	b.write(last)
	detour := b.push("d", "D")
	b.push("revert", "C")
	require.Equal(t, last.ID, detour.Successor())

	b, first := deployedTwice(t)
	b.Pause("someone", "")
	held := b.push("c", "C")
	b.rollBack(first, "")
	require.Equal(t, []any{Superseded, ""}, []any{held.State, held.Successor()}, "a rollback does not do its work")
}
