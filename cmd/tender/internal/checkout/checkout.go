// Package checkout reads what Git knows of a working tree. It needs no git program, which Tender's image lacks.
package checkout

import (
	"bufio"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/config"
	"github.com/go-git/go-git/v5/plumbing/format/index"
)

// Root returns the top of the working tree that a file or folder lies in, or "" if there is none.
func Root(within string) string {
	folder, err := filepath.Abs(within)
	if err != nil {
		return ""
	}
	for ; ; folder = filepath.Dir(folder) {
		if _, err := os.Stat(filepath.Join(folder, ".git")); err == nil {
			return folder
		}
		if folder == filepath.Dir(folder) {
			return ""
		}
	}
}

// gitDir follows the file that a linked working tree or a submodule has in place of .git.
func gitDir(root string) string {
	return pointedTo(root, ".git", "gitdir:", filepath.Join(root, ".git"))
}

// pointedTo reads a path from a file of a folder, and gives the fallback if that is no file.
func pointedTo(folder, file, prefix, fallback string) string {
	text, err := os.ReadFile(filepath.Join(folder, file))
	if err != nil {
		return fallback
	}
	target := strings.TrimSpace(strings.TrimPrefix(string(text), prefix))
	if filepath.IsAbs(target) {
		return target
	}
	return filepath.Join(folder, target)
}

// Tracked returns the files in a working tree's index, and their folders. A folder that is no such tree's top has none.
func Tracked(root string) (map[string]bool, error) {
	file, err := os.Open(filepath.Join(gitDir(root), "index"))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var listed index.Index
	if err := index.NewDecoder(bufio.NewReader(file)).Decode(&listed); err != nil && !errors.Is(err, index.ErrInvalidChecksum) {
		return nil, fmt.Errorf("read %s: %w", file.Name(), err)
	}
	tracked := map[string]bool{}
	for _, entry := range listed.Entries {
		for name := entry.Name; name != "." && !tracked[name]; name = path.Dir(name) {
			tracked[name] = true
		}
	}
	return tracked, nil
}

// IsCloneOf reports whether a working tree has a remote at an address, by whichever protocol.
func IsCloneOf(root, address string) bool {
	own := gitDir(root)
	file, err := os.Open(filepath.Join(pointedTo(own, "commondir", "", own), "config"))
	if err != nil {
		return false
	}
	defer file.Close()
	settings := config.New()
	if config.NewDecoder(file).Decode(settings) != nil {
		return false
	}
	for _, remote := range settings.Section("remote").Subsections {
		if place := placeOf(remote.Option("url")); place != "" && place == placeOf(address) {
			return true
		}
	}
	return false
}

// placeOf is the host and the path of an address, which is a URL or has the form user@host:path.
func placeOf(address string) string {
	if !strings.Contains(address, "://") {
		address = "ssh://" + strings.Replace(address, ":", "/", 1)
	}
	parsed, err := url.Parse(address)
	if err != nil || parsed.Hostname() == "" {
		return ""
	}
	host := parsed.Host
	if parsed.Scheme == "ssh" {
		host = parsed.Hostname() // A server's port for SSH is not that of its web address.
	}
	return strings.ToLower(host + "/" + strings.TrimSuffix(strings.Trim(parsed.Path, "/"), ".git"))
}
