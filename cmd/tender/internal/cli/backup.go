package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/spf13/cobra"

	"github.com/tenderfleet/tender/cmd/tender/internal/backup"
	"github.com/tenderfleet/tender/cmd/tender/internal/embedded"
	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/client"
	"github.com/tenderfleet/tender/internal/connect"
	"github.com/tenderfleet/tender/internal/store"
	"github.com/tenderfleet/tender/pkg/contract"
)

// storeFlags are those of a command that works on the store itself.
type storeFlags struct {
	key     storeKeyFlags
	timeout time.Duration
}

func (f *storeFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.key.text, "store-key", "", "as for tender up, if that is not running")
	cmd.Flags().StringVar(&f.key.file, "store-key-file", "", "as for tender up, if that is not running")
	addDuration(cmd, &f.timeout, "timeout", time.Hour, time.Millisecond, "how long it may take")
}

// withStore connects for as long as use runs. If no Tender is running on the home, it runs an embedded NATS meanwhile.
// With create, a home that has no store gets one.
func (a *app) withStore(ctx context.Context, flags storeFlags, create bool, use func(ctx context.Context, conn *nats.Conn, live bool) error) error {
	conn, err := client.DialStore(a.connection)
	live := err == nil
	if errors.Is(err, connect.ErrNotRunning) {
		var server *embedded.Server
		if server, err = a.openHome(flags.key, create); err == nil {
			defer server.Close()
			conn, err = server.Connect()
		}
	}
	if err != nil {
		return err
	}
	defer conn.Close()
	limited, cancel := context.WithTimeout(ctx, flags.timeout)
	defer cancel()
	if err = use(limited, conn, live); err != nil && ctx.Err() == nil && limited.Err() != nil {
		return fmt.Errorf("not done within the --timeout of %s: %w", flags.timeout, err)
	}
	return err
}

func (a *app) openHome(key storeKeyFlags, create bool) (*embedded.Server, error) {
	home, err := connect.FindHome(a.connection.Home)
	if err != nil {
		return nil, err
	}
	if _, err := os.Stat(home.Path("store")); err != nil && !create {
		return nil, fmt.Errorf("%s has no store; name another folder with --home, or a server with --nats", home)
	}
	storeKey, err := key.read()
	if err != nil {
		return nil, err
	}
	return embedded.Start(embedded.Config{Home: home, StoreKey: storeKey})
}

func (a *app) backupCommand() *cobra.Command {
	var store storeFlags
	var keys backupKeyFlags
	cmd := &cobra.Command{
		Use:   "backup FILE",
		Short: "Copy all that Tender knows into a file",
		Long: "Write a backup as of one change, whether Tender is running or not. FILE may be - for standard output.\n" +
			"It needs an admin's access to --home or --nats.\n\n" +
			"A backup holds Secrets and kubeconfigs, so only its owner can read the file. --recipient, --passphrase-file or the\n" +
			"variable " + passphraseVariable + " encrypts it with age. An earlier backup in FILE is replaced only by a whole one.",
		Example: "  tender backup fleet.backup\n" +
			"  tender backup fleet.backup --passphrase-file passphrase.txt\n" +
			"  tender backup - --recipient \"$(age-keygen -y key.txt)\" > fleet.backup",
		Args: arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error { return a.backup(cmd.Context(), args[0], store, keys) },
	}
	store.register(cmd)
	keys.registerPassphrase(cmd)
	cmd.Flags().StringSliceVar(&keys.recipients, "recipient", nil, "age public key to encrypt for; may be repeated")
	return cmd
}

func (a *app) backup(ctx context.Context, path string, store storeFlags, keys backupKeyFlags) error {
	lock, err := keys.lock()
	if err != nil {
		return err
	}
	if _, seen := terminalOf(a.rawStdout); seen && path == "-" {
		return errors.New("a backup is not for a terminal; name a file, or redirect the output")
	}
	return a.withStore(ctx, store, false, func(ctx context.Context, conn *nats.Conn, _ bool) error {
		b, err := bus.New(conn, "backup")
		if err != nil {
			return err
		}
		var taken backup.Taken
		report := a.stdout
		if path == "-" {
			report, path = a.stderr, "standard output"
			taken, err = backup.Take(ctx, b, a.rawStdout, lock)
		} else {
			taken, err = backup.Save(ctx, b, path, lock)
		}
		if err != nil {
			return err
		}
		if len(taken.Lacking) > 0 {
			fmt.Fprintf(a.stderr, "warning: the store has lost %s, such as %.12s, and so the backup lacks that too\n", count(len(taken.Lacking), "blob"), taken.Lacking[0])
		}
		encrypted := "encrypted"
		if len(lock) == 0 {
			encrypted = "not encrypted"
		}
		_, err = fmt.Fprintf(report, "backed up %s to %s, %s\n", describeBackup(taken.Summary), path, encrypted)
		return err
	})
}

func describeBackup(s backup.Summary) string {
	return fmt.Sprintf("change %d (%s, %s)", s.Change, count(s.Objects, "object"), count(s.Clusters, "cluster"))
}

func (a *app) restoreCommand() *cobra.Command {
	var store storeFlags
	var keys backupKeyFlags
	var check bool
	cmd := &cobra.Command{
		Use:   "restore FILE",
		Short: "Fill an empty store from a backup",
		Long: "Check a backup, and copy it into a store that has had no change: a new --home, or a NATS server or cluster. Tender may\n" +
			"be running there or not. FILE may be - for standard input. Stop the Tender that the backup came from first.\n\n" +
			"Each cluster is then compared with the backup, and one that is in sync gets no write. Units that have moved on since,\n" +
			"and removals that were pending, wait for `tender approve`. A restore that was cut short can be run again.",
		Example: "  tender restore fleet.backup --check\n" +
			"  tender restore fleet.backup --passphrase-file passphrase.txt\n" +
			"  tender restore fleet.backup --nats nats://nats-1:4222",
		Args: arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			file, done, err := a.verifyBackup(args[0], keys)
			if err != nil {
				return err
			}
			defer done()
			described := describeBackup(file.Summary) + " of " + file.Time.Format(time.RFC3339)
			if check {
				_, err := fmt.Fprintln(a.stdout, "the backup is whole:", described)
				return err
			}
			return a.withStore(cmd.Context(), store, true, func(ctx context.Context, conn *nats.Conn, live bool) error {
				return a.restore(ctx, conn, file, described, live)
			})
		},
	}
	store.register(cmd)
	keys.registerPassphrase(cmd)
	cmd.Flags().StringVar(&keys.identityFile, "identity-file", "", "file of age private keys, for a backup made with --recipient")
	cmd.Flags().BoolVar(&check, "check", false, "only read the backup to its end, and say what it holds")
	return cmd
}

// verifyBackup returns a file that can be read again until done is called.
func (a *app) verifyBackup(path string, keys backupKeyFlags) (file *backup.File, done func(), err error) {
	identities, err := keys.keys()
	if err != nil {
		return nil, nil, err
	}
	source, err := a.openSeekable(path)
	if err != nil {
		return nil, nil, err
	}
	if file, err = backup.Verify(source, identities); err == nil {
		return file, func() { _ = source.Close() }, nil
	}
	_ = source.Close()
	if errors.Is(err, backup.ErrEncrypted) {
		err = fmt.Errorf("%w; give --passphrase-file, %s or --identity-file", err, passphraseVariable)
	}
	if path == "-" {
		path = "standard input"
	}
	return nil, nil, fmt.Errorf("cannot restore %s: %w. Nothing was changed", path, err)
}

// openSeekable copies what can be read only once, such as a pipe, into a file that has no name.
func (a *app) openSeekable(path string) (*os.File, error) {
	once := a.stdin
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
			return file, nil
		}
		defer file.Close()
		once = file
	}
	spool, err := os.CreateTemp("", "tender-restore-")
	if err != nil {
		return nil, fmt.Errorf("a backup from a pipe needs room in TMPDIR: %w", err)
	}
	if err = os.Remove(spool.Name()); err == nil {
		_, err = io.Copy(spool, once)
	}
	if err != nil {
		return nil, errors.Join(err, spool.Close())
	}
	return spool, nil
}

func (a *app) restore(ctx context.Context, conn *nats.Conn, file *backup.File, described string, live bool) error {
	b, err := store.OpenUnmigrated(ctx, conn, "restore")
	if err != nil {
		return err
	}
	if _, err := file.Restore(ctx, b); err != nil {
		return err
	}
	next := "Each cluster is being compared with it"
	if !live || !awaitPlanner(ctx, b) {
		next = "Once Tender runs, each cluster is compared with it"
	}
	_, err = fmt.Fprintf(a.stdout, "restored %s\n%s: `tender wait` waits for that, and `tender approve --list` shows what differs.\n", described, next)
	return err
}

// awaitPlanner waits until a planner that stood by during the restore answers, so that the next command finds it.
func awaitPlanner(ctx context.Context, b *bus.Bus) bool {
	const standby, loading = 2 * time.Second, time.Minute
	began := time.Now()
	for ctx.Err() == nil && time.Since(began) < loading {
		asking, cancel := context.WithTimeout(ctx, standby)
		_, err := bus.Ask[contract.Removals](asking, b, contract.AskRemovals.Subject(), contract.RemovalsQuery{})
		cancel()
		if err == nil {
			return true
		}
		if time.Since(began) > standby && b.Presence(ctx, "planner") != bus.Present {
			break
		}
		time.Sleep(50 * time.Millisecond)
	}
	return false
}
