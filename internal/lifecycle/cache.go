package lifecycle

import "maps"

// FillsCache reports whether the run may write its stack's cache. Later deploys run
// what is in there, so it takes merged code that has the apply role already.
func (r *Run) FillsCache() bool {
	return r.Kind().Writes && !r.Kind().ByHand && r.Pull == "" && r.Revision.Merge == nil && r.Revision.At.Commit == ""
}

// UsedCache notes the key under which the stack has looked for a kind of entry.
func (s *State) UsedCache(kind, key string) {
	keys := map[string]string{}
	maps.Copy(keys, s.Stack.CacheKeys)
	keys[kind], s.Stack.CacheKeys = key, keys
}
