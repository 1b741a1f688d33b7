package protocol

// CacheKind is what an entry of the cache holds.
type CacheKind string

// The kinds.
const (
	CacheDependencies CacheKind = "dependencies"
	CachePlugins      CacheKind = "plugins"
	CacheBuilds       CacheKind = "builds"
)

// MaxCacheSize bounds an entry as it is stored.
const MaxCacheSize = 2 << 30

// Cache is what a job is told of its stack's cache.
type Cache struct {
	// Keys are those that the stack last deployed with. They are a guess at the job's own.
	Keys map[string]string `json:"keys,omitempty"`
	// Writes is true when the API would let the job store entries.
	Writes bool   `json:"writes,omitempty"`
	Image  string `json:"image,omitempty"`
}

// CacheEntry names an entry of the cache of the caller's stack.
type CacheEntry struct {
	Kind CacheKind `json:"kind" enum:"dependencies,plugins,builds"`
	Key  string    `json:"key" pattern:"^[0-9a-f]{64}$"`
}

// CacheRead asks where an entry is, if it exists.
type CacheRead struct {
	CacheEntry
	// Remember makes the key the guess of the stack's next runs, if the caller may write.
	Remember bool `json:"remember,omitempty"`
}

// CacheWrite asks where to put an entry.
type CacheWrite struct {
	CacheEntry
	Size int64 `json:"size" minimum:"1" maximum:"2147483648"`
}
