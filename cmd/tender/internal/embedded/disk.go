package embedded

import (
	"errors"
	"fmt"
	"math"
	"os"
	"syscall"

	"github.com/tenderfleet/tender/internal/connect"
	"github.com/tenderfleet/tender/internal/limits"
)

// probeBytes is the size of a block of the store.
const probeBytes = 2 << 20

// freeSpace is what the disk of a folder has left for this user. A disk that does not say is taken to have room.
func freeSpace(dir string) uint64 {
	var disk syscall.Statfs_t
	if syscall.Statfs(dir, &disk) != nil || disk.Blocks == 0 {
		return math.MaxUint64
	}
	return disk.Bavail * uint64(disk.Bsize)
}

// storeSpace is the free space of the store, which may be a disk of its own.
func storeSpace(home connect.Home, free func(dir string) uint64) uint64 {
	if _, err := os.Stat(home.Path("store")); err != nil {
		return free(string(home))
	}
	return free(home.Path("store"))
}

// checkRoomToStart keeps NATS from starting on a full disk. At its start it finishes an interrupted batch, and leaves
// that batch half stored if a write fails.
func checkRoomToStart(home connect.Home, free uint64) error {
	if free < limits.DiskToStart {
		return fmt.Errorf("the disk of %s is full: it has %d MiB free, and Tender needs %d to start and %d to take changes. Nothing is lost; make room and start it again",
			home, free>>20, limits.DiskToStart>>20, limits.DiskReserve>>20)
	}
	return nil
}

// takesWrites tries a write, since a quota or a failing disk does not show in the free space.
func takesWrites(home connect.Home) bool {
	probe := home.Path("store/probe")
	defer os.Remove(probe)
	return writeSynced(probe, make([]byte, probeBytes)) == nil
}

func writeSynced(path string, content []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	return errors.Join(err, file.Sync(), file.Close())
}
