package wire

import (
	"path"
	"slices"
	"strings"
)

// IsManifest reports whether an entry of policyRefs reads a file of its tree.
func (m *Manifests) IsManifest(file string) bool {
	if m.Path != "" && file != m.Path && !strings.HasPrefix(file, m.Path+"/") {
		return false
	}
	name, extension := path.Base(file), strings.ToLower(path.Ext(file))
	if m.Content.Source.Kind == KindURL {
		return !strings.HasPrefix(name, "._") && (extension == ".yaml" || extension == ".yml" || extension == ".json")
	}
	hidden := strings.HasPrefix(name, ".") && extension != ".yaml" && extension != ".yml"
	return !hidden && extension != ".md" && name != "LICENSE" && name != "README"
}

// Contents lists the unit's own content. The revision's PatchesFrom are an input too.
func (u *Unit) Contents() (contents []Content) {
	if u.Release != nil {
		contents = append(contents, u.Release.ValuesFrom...)
	}
	if m := u.Manifests; m != nil {
		contents = append(contents, m.Content)
		if m.Kustomization != nil {
			contents = append(contents, m.Kustomization.ValuesFrom...)
		}
	}
	return contents
}

// Decrypted reports whether the planner has decrypted some of the files.
func (c Content) Decrypted() bool { return c.Decoy != "" }

// Decrypted reports whether something that the planner has decrypted is among a unit's inputs.
func (r *Revision) Decrypted(unit *Unit) bool {
	inline := len(r.DecryptedPatches) > 0 || unit.Release != nil && unit.Release.DecoyValues != ""
	return inline || slices.ContainsFunc(r.PatchesFrom, Content.Decrypted) || slices.ContainsFunc(unit.Contents(), Content.Decrypted)
}

// AnyDecrypted reports whether Decrypted holds for any unit.
func (r *Revision) AnyDecrypted() bool {
	return slices.ContainsFunc(r.Units, func(unit Unit) bool { return r.Decrypted(&unit) })
}
