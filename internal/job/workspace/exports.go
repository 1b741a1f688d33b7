package workspace

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/internal/config"
)

// variable is one that a hook exports.
type variable struct{ name, value string }

var (
	assignment = regexp.MustCompile(`^([A-Za-z_]\w*)(=|<<)(.*)`)
	// The last line of wrapped base64 looks like an empty variable.
	base64Line, base64End = regexp.MustCompile(`[A-Za-z0-9+/]{60}$`), regexp.MustCompile(`^[A-Za-z0-9]+={1,2}$`)
)

// parseExports reads lines of NAME=value, and values between NAME<<END and END. With
// continued, a line that is neither belongs to the value before it, as the rest of a key
// or a JSON file does after `echo "NAME=$(cat file)"`.
//
// No error quotes a line, as it may be part of a secret.
func parseExports(text string, continued bool) (variables []variable, err error) {
	const block = "write a value of several lines between a line NAME<<END and a line END"
	lines := strings.Split(text, "\n")
	plain := func(i int) string { return strings.TrimSuffix(lines[i], "\r") }
	for i := 0; i < len(lines); i++ {
		if strings.TrimSpace(lines[i]) == "" {
			continue
		}
		match := assignment.FindStringSubmatch(plain(i))
		if match == nil {
			return nil, fmt.Errorf("line %d of what it exports is not NAME=value; %s", i+1, block)
		}
		if config.CheckVariable(match[1]) != nil {
			return nil, fmt.Errorf("line %d of what it exports names a variable that the runner sets itself", i+1)
		}
		if match[2] == "<<" {
			length := slices.IndexFunc(lines[i+1:], func(line string) bool { return strings.TrimSuffix(line, "\r") == match[3] })
			if length < 0 {
				return nil, fmt.Errorf("the value that starts in line %d of what it exports never ends; %s", i+1, block)
			}
			variables = append(variables, variable{match[1], strings.Join(lines[i+1:i+1+length], "\n")})
			i += length + 1
			continue
		}
		value := strings.TrimPrefix(lines[i], match[1]+"=")
		for continued && i+1 < len(lines) {
			armoured := strings.Count(value, "-----BEGIN ") > strings.Count(value, "-----END ")
			wrapped := base64End.MatchString(plain(i+1)) && base64Line.MatchString(plain(i))
			if wrapped && !armoured && !isPadded(value+lines[i+1]) {
				return nil, fmt.Errorf("line %d of what it exports may be a variable or the end of a value; %s", i+2, block)
			}
			if !armoured && !wrapped && assignment.MatchString(lines[i+1]) {
				break
			}
			i++
			value += "\n" + lines[i]
		}
		variables = append(variables, variable{match[1], strings.TrimRight(value, "\r\n")})
	}
	if i := slices.IndexFunc(variables, func(v variable) bool { return strings.Contains(v.value, "\x00") }); i >= 0 {
		return nil, fmt.Errorf("the value of %s has a zero byte, which no variable can hold; export it in base64", variables[i].name)
	}
	return variables, nil
}

// isPadded reports whether a text is as long as base64 with its padding would be.
func isPadded(text string) bool { return len(strings.Join(strings.Fields(text), ""))%4 == 0 }
