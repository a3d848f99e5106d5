package source

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/storage/memory"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/planner/internal/signature"
)

// verifyCommit checks the signatures that a mode asks for. The hashes of all objects were worked out from their
// content, so a commit's signature covers its files and the commits of its submodules.
func verifyCommit(store *memory.Storage, want gitWant, commit plumbing.Hash, mode api.GitVerificationMode, trust *signature.Trust) error {
	if mode.CoversTag() {
		if err := verifyTag(store, want, commit, trust); err != nil {
			return signature.Unverified("tag "+want.name, err)
		}
	}
	if !mode.CoversCommit() {
		return nil
	}
	stored, err := rawObject(store, plumbing.CommitObject, commit)
	if err == nil {
		err = trust.VerifyCommit(stored)
	}
	if err != nil {
		return signature.Unverified("commit "+commit.String(), err)
	}
	return nil
}

func verifyTag(store *memory.Storage, want gitWant, commit plumbing.Hash, trust *signature.Trust) error {
	stored, err := rawObject(store, plumbing.TagObject, want.tips[0])
	if err != nil {
		return errors.New("it is not an annotated tag, so it has no signature")
	}
	if err := trust.VerifyTag(stored); err != nil {
		return err
	}
	tag, err := object.GetTag(store, want.tips[0])
	switch {
	case err != nil:
		return err
	case tag.Name != strings.TrimPrefix(want.name, tagPrefix):
		// Anybody who can push can give an old release's signed tag a new name.
		return fmt.Errorf("it was signed as %q", plainText(tag.Name))
	case tag.Target != commit:
		return fmt.Errorf("it was not signed for commit %s", commit)
	}
	return nil
}

func rawObject(store *memory.Storage, kind plumbing.ObjectType, hash plumbing.Hash) ([]byte, error) {
	stored, err := store.EncodedObject(kind, hash)
	if err != nil {
		return nil, err
	}
	content, err := stored.Reader()
	if err != nil {
		return nil, err
	}
	defer content.Close()
	return io.ReadAll(content)
}
