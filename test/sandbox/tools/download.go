package tools

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
)

// fromURL downloads one executable, and checks it against the checksum that is published beside it.
func fromURL(tool Tool, version, url string) source {
	return source{name: string(tool) + "-" + version, install: func(ctx context.Context, dir string) error {
		want, err := download(ctx, url+".sha256")
		if err != nil {
			return err
		}
		program, err := download(ctx, url)
		if err != nil {
			return err
		}
		want, _, _ = bytes.Cut(want, []byte(" ")) // The file's name may follow.
		if sum := sha256.Sum256(program); hex.EncodeToString(sum[:]) != string(bytes.TrimSpace(want)) {
			return fmt.Errorf("%s does not match its published checksum", url)
		}
		if err := os.MkdirAll(filepath.Join(dir, "bin"), 0o750); err != nil {
			return err
		}
		return os.WriteFile(filepath.Join(dir, "bin", string(tool)), program, 0o700)
	}}
}

func download(ctx context.Context, url string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("get %s: %s", url, response.Status)
	}
	return io.ReadAll(response.Body)
}
