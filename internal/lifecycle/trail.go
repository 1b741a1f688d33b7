package lifecycle

import (
	"slices"
	"time"

	"github.com/stackrun/stackrun/internal/change"
)

// maxCauses is how many resources' calls an announcement has.
const maxCauses = 10

// MayTrace reports whether a run may look up who has caused drift. Unmerged code never may.
func (r *Run) MayTrace() bool {
	return r.Kind().FindsDrift && r.Pull == "" && r.Revision.Merge == nil
}

// noteClean is called for a run that has found the cloud as the state says, or has made it so.
// That holds from some moment of its last attempt, so it counts from that one's start.
func (w *DriftWatch) noteClean(r *Run) {
	if n := len(r.Attempts); n > 0 && r.Attempts[n-1].Claimed.After(w.Clean) {
		w.Clean = r.Attempts[n-1].Claimed
	}
}

// explain notes the drifts whose calls are known by now, and returns the causes that are news:
// those of new drift, and those of known drift whose calls have reached CloudTrail only since.
func (d *Drifted) explain(known *Drifted, traced []change.Traced) (causes []change.Cause) {
	beyond := func(keys []string) func(string) bool {
		return func(key string) bool { return slices.Contains(d.Keys, key) && !slices.Contains(keys, key) }
	}
	explained := slices.Clone(known.Explained)
	for _, t := range traced {
		found := len(t.Calls) > 0
		if slices.ContainsFunc(t.Keys, beyond(known.Keys)) || (found && slices.ContainsFunc(t.Keys, beyond(known.Explained))) {
			causes = append(causes, t.Cause)
		}
		if found {
			explained = append(explained, t.Keys...)
		}
	}
	d.Explained = slices.DeleteFunc(slices.Clone(d.Keys), func(key string) bool { return !slices.Contains(explained, key) })
	return causes[:min(len(causes), maxCauses)]
}

// announceDrift announces drift with its causes.
func (s *State) announceDrift(r *Run, detail string, causes []change.Cause) {
	s.announce(r, TopicDrifted, detail)
	s.Announcements[len(s.Announcements)-1].Causes = causes
}

// EndOf returns the latest time at which an attempt can have been at work.
func (r *Run) EndOf(a Attempt) time.Time {
	if !a.Ended.IsZero() {
		return a.Ended
	}
	// Not every heartbeat is recorded, and a runner that has gone silent may still be working.
	return earliest(r.Ended, a.Heard.Add(silenceLimit))
}
