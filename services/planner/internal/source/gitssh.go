package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"regexp"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/pktline"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"golang.org/x/crypto/ssh"
)

const maxServerMessage = 512

// Servers have only words for a missing repository.
var missingRepository = regexp.MustCompile(`(?i)not found|could not be found|does not exist|does not appear to be a git repository`)

// sshRemote runs git-upload-pack on a server. Its connection ends with the context that it was dialled under.
type sshRemote struct {
	conn     net.Conn
	stop     func() bool
	stdin    io.Writer
	stdout   io.Reader
	stderr   io.Reader
	uploaded bool
}

func dialSSH(ctx context.Context, u *url.URL, access Access) (gitRemote, error) {
	address := net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "22"))
	config, err := sshConfig(u, address, access)
	if err != nil {
		return nil, err
	}
	route, err := newRoute(access)
	if err != nil {
		return nil, err
	}
	conn, err := route.dialSSH(ctx, address)
	if err != nil {
		return nil, err
	}
	r := &sshRemote{conn: conn, stop: context.AfterFunc(ctx, func() { conn.Close() })}
	if err := r.start(address, config, u.Path); err != nil {
		r.close()
		return nil, err
	}
	return r, nil
}

func sshConfig(u *url.URL, address string, access Access) (*ssh.ClientConfig, error) {
	if len(access.Identity) == 0 || len(access.KnownHosts) == 0 {
		return nil, errors.New("SSH needs a Secret with the keys identity and known_hosts")
	}
	signer, err := ssh.ParsePrivateKey(asText(access.Identity))
	if _, locked := errors.AsType[*ssh.PassphraseMissingError](err); locked && access.Password != "" {
		signer, err = ssh.ParsePrivateKeyWithPassphrase(asText(access.Identity), []byte(withoutLineEnd(access.Password)))
	}
	if err != nil {
		return nil, fmt.Errorf("identity: %w", err)
	}
	keys, err := keysOfHost(asText(access.KnownHosts), address)
	if err != nil {
		return nil, err
	}
	return &ssh.ClientConfig{
		User:              cmp.Or(u.User.Username(), withoutLineEnd(access.Username), "git"),
		Auth:              []ssh.AuthMethod{ssh.PublicKeys(signer)},
		HostKeyCallback:   keys.check,
		HostKeyAlgorithms: keys.algorithms(),
	}, nil
}

func (r *sshRemote) start(address string, config *ssh.ClientConfig, path string) error {
	conn, channels, requests, err := ssh.NewClientConn(r.conn, address, config)
	if err != nil {
		return err
	}
	session, err := ssh.NewClient(conn, channels, requests).NewSession()
	if err != nil {
		return err
	}
	var inErr, outErr, errErr error
	r.stdin, inErr = session.StdinPipe()
	r.stdout, outErr = session.StdoutPipe()
	r.stderr, errErr = session.StderrPipe()
	if err := errors.Join(inErr, outErr, errErr); err != nil {
		return err
	}
	if strings.HasPrefix(path, "/~") {
		path = path[1:]
	}
	return session.Start(uploadPack + " '" + strings.ReplaceAll(path, "'", `'\''`) + "'")
}

func (r *sshRemote) advertise(context.Context) (*packp.AdvRefs, error) {
	refs, err := decodeAdvertisement(r.stdout)
	if !errors.Is(err, errNoGit) {
		return refs, err
	}
	// The flush ends a server that is still listening, and so its error stream.
	_, _ = r.stdin.Write(pktline.FlushPkt)
	said, _ := io.ReadAll(io.LimitReader(r.stderr, maxServerMessage))
	words := strings.Join(strings.Fields(string(said)), " ")
	switch {
	case missingRepository.MatchString(words):
		return nil, fmt.Errorf("%w: the server says %q", ErrNotFound, words)
	case words != "":
		return nil, fmt.Errorf("the server says %q", words)
	}
	return nil, err
}

func (r *sshRemote) upload(_ context.Context, request []byte) (io.ReadCloser, error) {
	r.uploaded = true
	_, err := r.stdin.Write(request)
	return io.NopCloser(r.stdout), err
}

func (r *sshRemote) close() {
	if r.stdin != nil && !r.uploaded {
		// Without this flush the server logs every poll as a broken connection.
		_, _ = r.stdin.Write(pktline.FlushPkt)
	}
	r.stop()
	r.conn.Close()
}
