package signature

import (
	"bytes"
	"errors"
)

// VerifyCommit checks a commit as Git stores it. It works on those bytes, so that no header which a parser drops goes unsigned.
func (t *Trust) VerifyCommit(commit []byte) error {
	var signed, signature []byte
	inHeaders, inSignature := true, false
	for line := range bytes.Lines(commit) {
		inHeaders = inHeaders && line[0] != '\n'
		first, starts := bytes.CutPrefix(line, []byte("gpgsig "))
		switch {
		case inHeaders && starts && signature != nil:
			return errors.New("it has two signatures")
		case inHeaders && starts:
			signature, inSignature = bytes.Clone(first), true
		case inSignature && line[0] == ' ':
			signature = append(signature, line[1:]...)
		default:
			signed, inSignature = append(signed, line...), false
		}
	}
	return t.verifyGit(signed, signature)
}

// VerifyTag checks a tag object as Git stores it. Its signature ends its message.
func (t *Trust) VerifyTag(tag []byte) error {
	start := max(bytes.LastIndex(tag, []byte("\n"+pgpSignatureStart)), bytes.LastIndex(tag, []byte("\n"+sshSignatureStart)))
	if start < 0 {
		return errUnsigned
	}
	return t.verifyGit(tag[:start+1], tag[start+1:])
}

func (t *Trust) verifyGit(signed, signature []byte) error {
	switch {
	case len(signature) == 0:
		return errUnsigned
	case bytes.HasPrefix(signature, []byte(pgpSignatureStart)):
		return t.verifyArmouredPGP(signed, signature)
	case bytes.HasPrefix(signature, []byte(sshSignatureStart)):
		return t.verifySSH(signed, signature)
	}
	return errors.New("its signature is neither OpenPGP nor SSH")
}
