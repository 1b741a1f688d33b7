// Package compare says how two stacks differ: in their commits, config, providers and resources.
// It does no I/O, and is given only values whose secrets are masked.
package compare
