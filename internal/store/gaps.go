package store

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/stackrun/stackrun/internal/compare"
	"github.com/stackrun/stackrun/internal/table"
)

// The API may not read Git, so it leaves its questions about commits here for dispatch. An
// answer is about two commits, and so stays true. Nothing of this is on the way of a push.

// KindGaps is the kind of a repository's questions.
const KindGaps Kind = "gaps"

const (
	// maxQuestions bounds those that wait. Whoever finds no room asks again.
	maxQuestions = 100
	// askAgain is how long it takes until a question that failed, or was lost, can be asked again.
	askAgain   = time.Minute
	answerLife = 30 * 24 * time.Hour
)

// questionList is due while questions wait.
type questionList struct {
	Waiting []compare.Question `json:"waiting,omitempty"`
	// Taken holds, by their keys, when dispatch began on the latest.
	Taken map[string]time.Time `json:"taken,omitempty"`
}

type gapAnswer struct {
	compare.Answer
	At time.Time `json:"at"`
}

func questionsKey(repository string) table.Key {
	return table.Key{Partition: partition(KindGaps, repository), Sort: "questions"}
}

func gapKey(q compare.Question) table.Key {
	return table.Key{Partition: partition(KindGaps, q.Repository), Sort: "answer#" + q.Key}
}

// Ask returns the answer to each question, or nil for one that dispatch has yet to answer.
func (s *Store) Ask(ctx context.Context, questions ...compare.Question) ([]*compare.Answer, error) {
	answers := make([]*compare.Answer, len(questions))
	err := s.Each(len(questions), func(i int) error {
		found, err := get[gapAnswer](ctx, s, gapKey(questions[i]))
		if err == nil && (found.Error == "" || s.Now().Sub(found.At) < askAgain) {
			answers[i] = &found.Answer
		} else if !errors.Is(err, ErrNotFound) {
			return err
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	open := map[string][]compare.Question{}
	for i, q := range questions {
		if answers[i] == nil {
			open[q.Repository] = append(open[q.Repository], q)
		}
	}
	repositories := slices.Sorted(maps.Keys(open))
	return answers, s.Each(len(repositories), func(i int) error {
		return s.updateQuestions(ctx, repositories[i], func(list *questionList, _ time.Time) {
			for _, q := range open[repositories[i]] {
				if _, taken := list.Taken[q.Key]; !taken && len(list.Waiting) < maxQuestions && !slices.Contains(list.Waiting, q) {
					list.Waiting = append(list.Waiting, q)
				}
			}
		})
	})
}

// TakeQuestions returns those that wait, which then wait no longer. One that makes its
// handler crash is therefore not tried again until someone asks again.
func (s *Store) TakeQuestions(ctx context.Context, repository string) (taken []compare.Question, err error) {
	err = s.updateQuestions(ctx, repository, func(list *questionList, now time.Time) {
		taken, list.Waiting = list.Waiting, nil
		for _, q := range taken {
			list.Taken[q.Key] = now
		}
	})
	return taken, err
}

func (s *Store) updateQuestions(ctx context.Context, repository string, change func(*questionList, time.Time)) error {
	return s.update(ctx, func(t *tx) error {
		list, _, err := load[questionList](ctx, t, questionsKey(repository))
		if err != nil {
			return err
		}
		if list.Taken == nil {
			list.Taken = map[string]time.Time{}
		}
		maps.DeleteFunc(list.Taken, func(_ string, at time.Time) bool { return t.now.Sub(at) >= askAgain })
		change(&list, t.now)
		var when schedule
		if len(list.Waiting) > 0 {
			when.due = t.now
		}
		return put(t, questionsKey(repository), list, when)
	})
}

// PutAnswer stores the answer to a question.
func (s *Store) PutAnswer(ctx context.Context, q compare.Question, answer compare.Answer) error {
	return s.update(ctx, func(t *tx) error {
		if _, _, err := load[gapAnswer](ctx, t, gapKey(q)); err != nil {
			return err
		}
		return put(t, gapKey(q), gapAnswer{answer, t.now}, schedule{expires: t.now.Add(answerLife)})
	})
}
