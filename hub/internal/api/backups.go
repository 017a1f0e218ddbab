package api

import (
	"bytes"
	"context"
	"errors"
	"io"
	"log/slog"
	"slices"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/regatta-dev/regatta/hub/internal/auth"
	"github.com/regatta-dev/regatta/hub/internal/backup"
	"github.com/regatta-dev/regatta/hub/internal/history"
	"github.com/regatta-dev/regatta/hub/internal/pki"
	"github.com/regatta-dev/regatta/hub/internal/server"
	"github.com/regatta-dev/regatta/internal/textfile"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
)

const (
	pieceBytes = 1 << 20
	// restoreTries allows for clusters that register, and deletions that end, during a restore.
	restoreTries = 5
)

// Backups returns the API that makes and restores backups.
func Backups(manager *backup.Manager, h *history.History, a *textfile.Followed[pki.Authority], log *slog.Logger) server.Service {
	return server.Service{
		Desc: &hubv1.Backups_ServiceDesc, Impl: &backups{manager: manager, history: h, authority: a, log: log},
		Roles: map[string]auth.Role{"Backup": auth.Admin, "Restore": auth.Admin, "BackupHistory": auth.Admin, "RestoreHistory": auth.Admin},
	}
}

type backups struct {
	hubv1.UnimplementedBackupsServer

	manager   *backup.Manager
	history   *history.History
	authority *textfile.Followed[pki.Authority]
	log       *slog.Logger
}

func (b *backups) Backup(_ *hubv1.BackupRequest, stream grpc.ServerStreamingServer[hubv1.BackupResponse]) error {
	file, err := b.manager.Take(stream.Context())
	if err != nil {
		return err
	}
	file.Authorities = b.authority.Get().Pins()
	content, err := file.Encode()
	if err != nil {
		return status.Error(codes.FailedPrecondition, err.Error())
	}
	auth.Audit(b.log, auth.CallerOf(stream.Context()).Name, "backup made", "records", len(file.Records))
	for piece := range slices.Chunk(content, pieceBytes) {
		if err := stream.Send(&hubv1.BackupResponse{Data: piece}); err != nil {
			return err
		}
	}
	return nil
}

func (b *backups) Restore(stream grpc.ClientStreamingServer[hubv1.RestoreRequest, hubv1.RestoreResponse]) error {
	content, dryRun, err := receiveBackup(stream)
	if err != nil {
		return err
	}
	file, err := backup.Decode(content)
	if err != nil {
		return status.Errorf(codes.InvalidArgument, "%v; nothing was restored", err)
	}
	var plan *backup.Plan
	if dryRun {
		plan, err = b.manager.Plan(stream.Context(), file)
	} else {
		plan, err = b.restore(context.WithoutCancel(stream.Context()), file) // a caller that hangs up must not leave half
	}
	if err != nil {
		return err
	}
	return stream.SendAndClose(&hubv1.RestoreResponse{
		Created: timestamppb.New(file.Created), Changes: plan.Changes(),
		OtherAuthority: !slices.ContainsFunc(file.Authorities, b.authority.Get().Has),
	})
}

func (b *backups) restore(ctx context.Context, file *backup.File) (plan *backup.Plan, err error) {
	author := auth.CallerOf(ctx).Name
	auth.Audit(b.log, author, "restore begun", "backup", file.Created)
	for range restoreTries {
		if plan, err = b.manager.Plan(ctx, file); err != nil {
			return nil, err
		}
		err = b.manager.Restore(ctx, plan, func(c *hubv1.PolicyChange) {
			auth.Audit(b.log, author, "restored from a backup", "kind", c.GetKind(), "namespace", c.GetNamespace(), "name", c.GetName(), "change", c.GetResult())
		})
		if !errors.Is(err, backup.ErrOutdated) {
			break
		}
	}
	return plan, err
}

func receiveBackup(stream grpc.ClientStreamingServer[hubv1.RestoreRequest, hubv1.RestoreResponse]) (content []byte, dryRun bool, err error) {
	var all bytes.Buffer
	for all.Len() <= backup.MaxBytes {
		piece, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return all.Bytes(), dryRun, nil
		} else if err != nil {
			return nil, false, err
		}
		all.Write(piece.GetData())
		dryRun = dryRun || piece.GetDryRun()
	}
	return nil, false, status.Errorf(codes.InvalidArgument, "the file is over the limit of %d MiB; nothing was restored", backup.MaxBytes>>20)
}
