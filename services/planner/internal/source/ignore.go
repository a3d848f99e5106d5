package source

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/gitignore"

	"github.com/tenderfleet/tender/internal/content/archive"
)

const (
	sourceIgnoreFile = ".sourceignore"

	alwaysIgnored = ".git/ .gitignore .gitmodules .gitattributes " + sourceIgnoreFile
	// ignoredByDefault is Flux's list. As there, any rule of the user's replaces it.
	ignoredByDefault = "*.jpg *.jpeg *.gif *.png *.wmv *.flv *.tar.gz *.zip " +
		".github/ .circleci/ .travis.yml .gitlab-ci.yml appveyor.yml .drone.yml cloudbuild.yaml " +
		"codeship-services.yml codeship-steps.yml .goreleaser.yml .sops.yaml .flux.yaml"
)

// ignoreRules are in the syntax of .gitignore. The last that matches decides.
type ignoreRules []gitignore.Pattern

func parseRules(text []byte, folder string) ignoreRules {
	var domain []string
	if folder != "." {
		domain = strings.Split(folder, "/")
	}
	var rules ignoreRules
	for line := range strings.Lines(string(asText(text))) {
		line = strings.TrimSpace(line)
		if line != "" && line[0] != '#' {
			rules = append(rules, gitignore.ParsePattern(line, domain))
		}
	}
	return rules
}

func builtInRules(list string) ignoreRules {
	return parseRules([]byte(strings.ReplaceAll(list, " ", "\n")), ".")
}

func (r ignoreRules) ignores(file string) bool {
	return gitignore.NewMatcher(r).Match(strings.Split(file, "/"), false)
}

// sourceRules gathers the rules of the .sourceignore files among files, outer ones first, and then those of the spec.
func sourceRules(files []archive.File, spec *string) ignoreRules {
	files = slices.DeleteFunc(slices.Clone(files), func(f archive.File) bool { return path.Base(f.Path) != sourceIgnoreFile })
	slices.SortStableFunc(files, func(a, b archive.File) int { return cmp.Compare(len(a.Path), len(b.Path)) })
	var rules ignoreRules
	for _, file := range files {
		rules = append(rules, parseRules(file.Data, path.Dir(file.Path))...)
	}
	if spec != nil {
		rules = append(rules, parseRules([]byte(*spec), ".")...)
	}
	if len(rules) == 0 {
		rules = builtInRules(ignoredByDefault)
	}
	return append(rules, builtInRules(alwaysIgnored)...)
}

func withoutIgnored(files []archive.File, spec *string) []archive.File {
	rules := sourceRules(files, spec)
	return slices.DeleteFunc(files, func(f archive.File) bool { return rules.ignores(f.Path) })
}
