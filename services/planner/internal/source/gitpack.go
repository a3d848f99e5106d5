package source

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"
	"github.com/go-git/go-git/v5/plumbing/format/pktline"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/capability"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/sideband"
	"github.com/go-git/go-git/v5/storage/memory"

	"github.com/tenderfleet/tender/internal/limits"
)

// downloadPack adds what is wanted to a store, which has the commit base and all of its tree unless base is zero.
func downloadPack(ctx context.Context, remote gitRemote, offered *capability.List, want gitWant, store *memory.Storage, base plumbing.Hash) error {
	request := packp.NewUploadPackRequestFromCapabilities(offered)
	request.Wants = want.tips
	shallow := !want.history && offered.Supports(capability.Shallow)
	if shallow {
		request.Depth = packp.DepthCommits(1)
		if err := request.Capabilities.Set(capability.Shallow); err != nil {
			return err
		}
	}
	lines := []string{"done\n"}
	if shallow && !base.IsZero() {
		// Git leaves out the files of base only from a thin pack.
		request.Shallows, lines = []plumbing.Hash{base}, []string{"have " + base.String() + "\n", "done\n"}
		request.Capabilities.Delete(capability.MultiACKDetailed)
		request.Capabilities.Delete(capability.MultiACK)
	} else {
		request.Capabilities.Delete(capability.ThinPack)
	}
	var encoded bytes.Buffer
	if err := errors.Join(request.UploadRequest.Encode(&encoded), pktline.NewEncoder(&encoded).EncodeString(lines...)); err != nil {
		return err
	}
	answer, err := remote.upload(ctx, encoded.Bytes())
	if err != nil {
		return err
	}
	defer answer.Close()

	pack, err := readPack(request, answer)
	if err != nil {
		// Git has only these words for a commit that it lacks.
		if strings.Contains(err.Error(), "not our ref") {
			return fmt.Errorf("commit %s: %w", want.commit, ErrNotFound)
		}
		return err
	}
	if err := checkPackSize(pack, limits.GitUnpackedBytes); err != nil {
		return err
	}
	if err := packfile.UpdateObjectStorage(store, bytes.NewReader(pack)); err != nil {
		return damagedPack(err)
	}
	return nil
}

func readPack(request *packp.UploadPackRequest, answer io.Reader) ([]byte, error) {
	response := packp.NewUploadPackResponse(request)
	if err := response.Decode(io.NopCloser(io.LimitReader(answer, 2*limits.GitPackBytes))); err != nil {
		return nil, err
	}
	switch {
	case request.Capabilities.Supports(capability.Sideband64k):
		return readAtMost(sideband.NewDemuxer(sideband.Sideband64k, response), limits.GitPackBytes)
	case request.Capabilities.Supports(capability.Sideband):
		return readAtMost(sideband.NewDemuxer(sideband.Sideband, response), limits.GitPackBytes)
	}
	return readAtMost(response, limits.GitPackBytes)
}

func damagedPack(err error) error { return fmt.Errorf("the server sent a damaged pack: %w", err) }

// checkPackSize adds up what the objects of a pack will take, without keeping any.
func checkPackSize(pack []byte, limit uint64) error {
	scanner := packfile.NewScanner(bytes.NewReader(pack))
	_, objects, err := scanner.Header()
	if err != nil {
		return damagedPack(err)
	}
	if objects > limits.GitObjects {
		return fmt.Errorf("the repository has more than %d objects", limits.GitObjects)
	}
	left := limit
	spend := func(size uint64) error {
		if size > left {
			return fmt.Errorf("the repository is larger than %d MiB unpacked", limit>>20)
		}
		left -= size
		return nil
	}
	for range objects {
		header, err := scanner.NextObjectHeader()
		if err != nil {
			return damagedPack(err)
		}
		if err := spend(uint64(header.Length)); err != nil {
			return err
		}
		var start deltaStart
		if _, _, err := scanner.NextObject(&start); err != nil {
			return damagedPack(err)
		}
		if header.Type.IsDelta() {
			if err := spend(start.resultSize()); err != nil {
				return err
			}
		}
	}
	return nil
}

// deltaStart keeps the first bytes of an object, where a delta gives the sizes of its base and its result.
type deltaStart struct {
	bytes [2 * binary.MaxVarintLen64]byte
	n     int
}

func (d *deltaStart) Write(p []byte) (int, error) {
	d.n += copy(d.bytes[d.n:], p)
	return len(p), nil
}

func (d *deltaStart) resultSize() uint64 {
	_, skip := binary.Uvarint(d.bytes[:])
	size, _ := binary.Uvarint(d.bytes[max(skip, 0):])
	return size
}
