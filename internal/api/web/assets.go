package web

import (
	"crypto/sha256"
	"embed"
	"fmt"
	"net/http"
	"path"
	"sync"
)

//go:embed assets
var assets embed.FS

// A function's machine has no list of types of its own.
var assetTypes = map[string]string{".css": "text/css; charset=utf-8", ".js": "text/javascript; charset=utf-8", ".svg": "image/svg+xml"}

// asset returns a file's address, which changes with its content so that it can be cached for good.
func asset(name string) string { return assetAddresses()[name] }

// assetAddresses hashes the files once, and only when a page needs them: most requests to
// this function are for the API.
var assetAddresses = sync.OnceValue(func() map[string]string {
	addresses := map[string]string{}
	files, _ := assets.ReadDir("assets")
	for _, file := range files {
		data, _ := assets.ReadFile("assets/" + file.Name())
		addresses[file.Name()] = fmt.Sprintf("/assets/%s?v=%.6x", file.Name(), sha256.Sum256(data))
	}
	return addresses
})

func serveAsset(v *visit) error {
	name := v.r.PathValue("name")
	data, err := assets.ReadFile("assets/" + name)
	if err != nil {
		return problem(http.StatusNotFound, "there is no such file")
	}
	v.w.Header().Set("Content-Type", assetTypes[path.Ext(name)])
	if link(v.r.URL.Path, "v", v.query("v")) == asset(name) {
		v.w.Header().Set("Cache-Control", "public, max-age=31536000, immutable")
	}
	_, _ = v.w.Write(data)
	return nil
}
