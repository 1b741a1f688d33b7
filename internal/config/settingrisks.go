package config

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// Each function here says what harm the change of one setting can do to a stack.

func destroys(applies bool, format string, args ...any) Risk {
	risk := weakens(applies, format, args...)
	risk.Destroys = applies
	return risk
}

func weakens(applies bool, format string, args ...any) Risk {
	if !applies {
		return Risk{}
	}
	return Risk{Warning: fmt.Sprintf(format, args...)}
}

// missing returns the items of a list that another lacks.
func missing[T any](items, from []T) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool {
		return slices.ContainsFunc(from, func(other T) bool { return reflect.DeepEqual(item, other) })
	})
}

// missingTexts is [missing] for lists that may be long.
func missingTexts(items, from []string) []string {
	sorted := slices.Sorted(slices.Values(from))
	return slices.DeleteFunc(slices.Clone(items), func(item string) bool {
		_, found := slices.BinarySearch(sorted, item)
		return found
	})
}

// inForce returns the settings without those that `mode: preview` keeps from having an
// effect. Lifting the mode thus counts as setting them.
func inForce(s Stack) Stack {
	if s.PreviewOnly {
		s.TTL, s.Schedules, s.DestroyOnRemove, s.Options.Replace = 0, nil, false, nil
	}
	return s
}

func ttlRisk(before, after Stack) Risk {
	was, is := inForce(before).TTL, inForce(after).TTL
	return destroys(is > 0 && (was == 0 || is < was), "The stack is destroyed once it has gone %s without a deploy.", SpellDuration(is))
}

func schedulesRisk(before, after Stack) Risk {
	var times []string
	for _, schedule := range missing(inForce(after).Schedules, inForce(before).Schedules) {
		if schedule.Operation == "destroy" {
			times = append(times, schedule.String())
		}
	}
	isCheck := func(s Schedule) bool { return s.Operation == "drift" }
	return cmp.Or(
		destroys(len(times) > 0, "The stack is destroyed on the schedule %s.", strings.Join(times, " and ")),
		weakens(slices.ContainsFunc(before.Schedules, isCheck) && !slices.ContainsFunc(after.Schedules, isCheck) && after.Drift == nil, "Drift is no longer looked for."))
}

func onRemoveRisk(before, after Stack) Risk {
	return destroys(inForce(after).DestroyOnRemove && !inForce(before).DestroyOnRemove, "The stack is destroyed if its entry is removed later.")
}

func replaceRisk(before, after Stack) Risk {
	urns := missingTexts(inForce(after).Options.Replace, inForce(before).Options.Replace)
	return destroys(len(urns) > 0, "Each deploy replaces %s. No preview of this pull request shows that.", clip(strings.Join(urns, ", ")))
}

func targetsRisk(before, after Stack) Risk {
	was, is := before.Options.Targets, after.Options.Targets
	return weakens(len(was) > 0 && (len(is) == 0 || len(missingTexts(is, was)) > 0), "Deploys reach resources that they left alone. No preview of this pull request shows those.")
}

func profileRisk(before, after Stack) Risk {
	return weakens(before.Profile != after.Profile, "The approval rule and the policy of profile %s no longer apply.", before.Profile)
}

func backendRisk(before, after Stack) Risk {
	return weakens(BackendPlace(before.Backend) != BackendPlace(after.Backend), "The stack takes its state from another place. Move the state there first.")
}

func createRisk(before, after Stack) Risk {
	return cmp.Or(
		weakens(after.Creates() && !before.Creates(), "The stack is created anew if its state is not found, even if it has resources."),
		weakens(before.Create != nil && !*before.Create && after.Create == nil, "The stack may be created if its state is not found."))
}

func modeRisk(before, after Stack) Risk {
	return weakens(before.PreviewOnly && !after.PreviewOnly, "The stack is deployed, where so far it was only previewed.")
}

func installRisk(before, after Stack) Risk {
	return weakens(before.Setup.Install != InstallUnlocked && after.Setup.Install == InstallUnlocked, "Dependencies are no longer held to the lock file.")
}

func hooksRisk(before, after Stack) Risk {
	stops := slices.ContainsFunc([]Stage{BeforePlan, AfterPlan, BeforeApply, BeforeDestroy}, func(stage Stage) bool {
		return len(missingTexts(before.Setup.Hooks[stage], after.Setup.Hooks[stage])) > 0
	})
	return weakens(stops, "A command that can stop a run is changed or removed.")
}

func expectNoChangesRisk(before, after Stack) Risk {
	return weakens(before.Options.ExpectNoChanges && !after.Options.ExpectNoChanges, "A deploy that would change something is no longer stopped.")
}

func approvalRisk(before, after Stack) Risk {
	was, is := before.Approval.When, after.Approval.When
	return cmp.Or(
		weakens(was != Never && is == Never, "The stack no longer asks for approval, even to delete."),
		weakens(was == Always && is == Destructive, "Only plans that delete or replace wait for approval."))
}

func approveEmptyRisk(before, after Stack) Risk {
	return weakens(before.Approval.AskEmpty && !after.Approval.AskEmpty, "A plan with no changes no longer waits for approval.")
}

func approversRisk(before, after Stack) Risk {
	was, is := before.Approval.Approvers, after.Approval.Approvers
	added := missingTexts(is.Users, was.Users)
	return weakensAll(
		weakens(len(was.Users) > 0 && len(is.Users) == 0, "Approval is no longer limited to a list of people."),
		weakens(len(was.Users) > 0 && len(added) > 0, "More people can approve: %s.", clip(strings.Join(added, ", "))),
		weakens(max(is.Count, 1) < was.Count, "A plan no longer needs %d approvals, but only %d.", was.Count, max(is.Count, 1)),
		weakens(was.NotAuthor && !is.NotAuthor, "Authors can approve their own changes."),
		weakens(!was.FromPullRequest && is.FromPullRequest, "Approving a pull request can release its deploy."))
}

func weakensAll(risks ...Risk) (all Risk) {
	for _, risk := range risks {
		all.Warning = strings.TrimSpace(all.Warning + " " + risk.Warning)
	}
	return all
}

func approvalExpiryRisk(before, after Stack) Risk {
	return weakens(cmp.Or(after.Approval.Expiry, DefaultExpiry) > cmp.Or(before.Approval.Expiry, DefaultExpiry), "Older plans can be approved.")
}

func planRisk(before, after Stack) Risk {
	return weakens(!before.Approval.Compare && after.Approval.Compare, "Pulumi no longer holds a deploy to the approved plan.")
}

func policyRisk(before, after Stack) Risk {
	patterns := missingTexts(before.Policy.NeverDelete, after.Policy.NeverDelete)
	spell := func(packs []Pack) (texts []string) {
		for _, pack := range packs {
			texts = append(texts, strings.TrimSpace(pack.Path+" "+string(pack.Config)))
		}
		return texts
	}
	return weakensAll(
		weakens(len(patterns) > 0, "neverDelete no longer lists %s.", clip(strings.Join(patterns, ", "))),
		weakens(len(missingTexts(spell(before.Policy.Packs), spell(after.Policy.Packs))) > 0, "A policy pack is removed, or has another config."))
}

func driftRisk(before, after Stack) Risk {
	was, is := before.Drift, after.Drift
	switch {
	case is == nil:
		return weakens(was != nil, "The drift check is removed.")
	case is.Action == DriftRevert && (was == nil || was.Action != DriftRevert):
		return weakens(true, "Changes that are made outside stackrun are undone, with no push to ask for it.")
	default:
		return weakens(was != nil && len(missingTexts(is.Ignore, was.Ignore)) > 0, "More drift is ignored.")
	}
}

func windowsRisk(before, after Stack) Risk {
	was, is := before.Windows, after.Windows
	return cmp.Or(
		weakens(len(was) > 0 && len(is) == 0, "Deploys may begin at any time."),
		weakens(len(was) > 0 && len(missing(is, was)) > 0, "Deploys may begin at other times."))
}

func dependsOnRisk(before, after Stack) Risk {
	dropped := missingTexts(before.DependsOn, after.DependsOn)
	return weakens(len(dropped) > 0, "The stack no longer waits for %s.", clip(strings.Join(dropped, ", ")))
}

func promoteFromRisk(before, after Stack) Risk {
	return weakens(before.PromoteFrom != "" && before.PromoteFrom != after.PromoteFrom, "Code no longer has to succeed on %s first.", before.PromoteFrom)
}

func reviewRisk(before, after Stack) Risk {
	return weakens(after.Review && !before.Review, "Pull requests deploy a copy of the stack before they are merged.")
}
