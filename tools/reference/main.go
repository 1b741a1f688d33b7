// Command reference writes the manual's reference pages from the code that they describe,
// so that a setting or a flag is documented by being declared. `make reference` runs it
// at the top of the checkout, and it writes only under docs/reference.
package main

import (
	"log"
	"os"
	"path/filepath"
)

const folder = "docs/reference"

// pages returns the text of each page, by its file's name.
func pages() map[string]string {
	return map[string]string{
		"settings.md":     settingsPage(),
		"installation.md": installationPage(),
		"commands.md":     commandsPage(),
	}
}

func main() {
	for name, text := range pages() {
		if err := os.WriteFile(filepath.Join(folder, name), []byte(text), 0o644); err != nil {
			log.Fatal(err)
		}
	}
}
