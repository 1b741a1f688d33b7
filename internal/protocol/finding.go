package protocol

import "fmt"

// Level is how a check came out.
type Level string

// The levels. A warning is also what a check gives that could not be made.
const (
	LevelOK      Level = "ok"
	LevelWarning Level = "warning"
	LevelProblem Level = "problem"
)

// Finding is the result of one check of an installation.
type Finding struct {
	Check   string `json:"check"`
	Level   Level  `json:"level"`
	Message string `json:"message"`
	Remedy  string `json:"remedy,omitempty"`
}

// Passed returns the finding that all is well.
func Passed(check, format string, args ...any) Finding {
	return Finding{Check: check, Level: LevelOK, Message: fmt.Sprintf(format, args...)}
}

// Doubted returns a warning.
func Doubted(check, format string, args ...any) Finding {
	return Finding{Check: check, Level: LevelWarning, Message: fmt.Sprintf(format, args...)}
}

// Failed returns a problem.
func Failed(check, format string, args ...any) Finding {
	return Finding{Check: check, Level: LevelProblem, Message: fmt.Sprintf(format, args...)}
}

// Fix adds what to do.
func (f Finding) Fix(format string, args ...any) Finding {
	f.Remedy = fmt.Sprintf(format, args...)
	return f
}
