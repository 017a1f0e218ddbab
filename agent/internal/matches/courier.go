package matches

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/regatta-dev/regatta/agent/internal/matches/backlog"
	"github.com/regatta-dev/regatta/agent/internal/scaling"
	"github.com/regatta-dev/regatta/internal/wait"
	uplinkv1 "github.com/regatta-dev/regatta/proto/regatta/uplink/v1"
)

const (
	// The limits of StoreRecords, less room for the framing of each record.
	batchRecords = 500
	batchBytes   = 1<<20 - 8*batchRecords
	// batchPause follows a call that left nothing waiting, so that under load each carries many records.
	batchPause  = 100 * time.Millisecond
	callTimeout = 15 * time.Second

	firstPause, longestPause = 100 * time.Millisecond, 5 * time.Second
	// outdatedPause is for a hub that is too old to know of records. Its upgrade brings a new connection.
	outdatedPause = time.Minute

	auditPeriod  = 10 * time.Minute
	auditTimeout = 30 * time.Second
	// auditSoon is the wait for an audit after drops, or after one that could not be made.
	auditSoon = 5 * time.Second
	// maxAudited bounds the ids that one audit reads. A later one gets to the rest.
	maxAudited = 100_000
	// awaitSavedFor is how long audits wait for a saved backlog that cannot be read.
	// Until it is, they would report the matches that end in it as lost.
	awaitSavedFor = time.Minute
)

var errSavedUnread = errors.New("the last leader's backlog has yet to be read")

// Hub is the part of uplink.Client that a Recorder uses. Its errors are gRPC statuses.
type Hub interface {
	Connected() (connected bool, replaced <-chan struct{})
	StoreRecords(context.Context, *uplinkv1.StoreRecordsRequest) (*uplinkv1.StoreRecordsResponse, error)
	ListRunning(context.Context, *uplinkv1.ListRunningRequest) (*uplinkv1.ListRunningResponse, error)
}

// courier makes a recorder's calls to the hub, one at a time.
type courier struct {
	hub     Hub
	servers Store
	index   *index
	backlog *backlog.Backlog
	saver   *backlog.Saver
	log     *slog.Logger

	began   time.Time
	auditAt time.Time
	// room is the records that the next call may have. It is 1 after a failure, and doubles with each
	// success, so that a hub in trouble is not sent a full batch by every cluster.
	room int
}

func newCourier(r *Recorder) *courier {
	o := r.opts
	return &courier{
		hub: o.Hub, servers: o.Store, index: r.index, backlog: o.Backlog, saver: r.saver, log: o.Log,
		began: time.Now(), room: batchRecords,
	}
}

// run serves one connection after another, until ctx ends.
func (c *courier) run(ctx context.Context) {
	for ctx.Err() == nil {
		connected, replaced := c.hub.Connected()
		serving, cancel := context.WithCancel(ctx)
		done := make(chan struct{})
		go func() {
			defer close(done)
			if connected {
				c.serve(serving)
			}
		}()
		select {
		case <-replaced: // a call to a hub that has gone silent would wait out its timeout
		case <-ctx.Done():
		}
		cancel()
		<-done
	}
}

// serve audits and delivers until ctx ends.
func (c *courier) serve(ctx context.Context) {
	c.auditAt = time.Now()
	pauses := wait.Backoff(firstPause, longestPause)
	for failing := false; ctx.Err() == nil; {
		c.auditIfDue(ctx)
		more, err := c.deliver(ctx)
		if err != nil && !failing && ctx.Err() == nil {
			c.log.WarnContext(ctx, "cannot deliver records of matches to the hub yet; they wait in the backlog", "error", err)
		}
		failing = err != nil
		switch {
		case status.Code(err) == codes.Unimplemented:
			wait.Sleep(ctx, outdatedPause)
		case err != nil:
			wait.Sleep(ctx, pauses.NextBackOff())
		case more:
			pauses.Reset()
		default:
			pauses.Reset()
			c.awaitNews(ctx)
		}
	}
}

func (c *courier) awaitNews(ctx context.Context) {
	wait.Sleep(ctx, batchPause)
	select {
	case <-ctx.Done():
	case <-c.index.news:
	case <-c.saver.Restored():
	case <-time.After(time.Until(c.auditAt)):
	}
}

// deliver sends one batch: the oldest of the backlog, and then what is owed.
func (c *courier) deliver(ctx context.Context) (more bool, err error) {
	c.index.catchUp()
	batch := c.backlog.Next(backlog.Size{Records: c.room, Bytes: batchBytes})
	owed := c.index.nextWords(backlog.Size{Records: c.room - len(batch.Records), Bytes: batchBytes - batch.Bytes})
	refused, err := c.store(ctx, slices.Concat(batch.Records, owed.records))
	if err != nil {
		c.room = 1
		return false, err
	}
	c.room = min(2*c.room, batchRecords)
	c.backlog.Acknowledge(batch, refused, time.Now())
	c.index.paid(owed)
	if refused > 0 || slices.ContainsFunc(batch.Records, func(r *uplinkv1.Record) bool { return r.GetDropped() != nil }) {
		c.auditAt = scaling.Earliest(c.auditAt, time.Now().Add(auditSoon))
	}
	return batch.More || owed.more || refused > 0, nil
}

// store returns how many ends and failures the hub refused. A call is stored wholly or
// not at all, so one that is refused is halved until the records at fault are alone.
func (c *courier) store(ctx context.Context, records []*uplinkv1.Record) (refused int, err error) {
	if len(records) == 0 {
		return 0, nil
	}
	bounded, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	_, err = c.hub.StoreRecords(bounded, &uplinkv1.StoreRecordsRequest{Records: records})
	switch {
	case status.Code(err) != codes.InvalidArgument:
		return 0, err
	case len(records) > 1:
		half := len(records) / 2
		if refused, err = c.store(ctx, records[:half]); err != nil {
			return 0, err
		}
		others, err := c.store(ctx, records[half:])
		return refused + others, err
	}
	c.log.WarnContext(ctx, "the hub refuses a record of a match", "id", backlog.IDOf(records[0]), "error", err)
	if backlog.EndOf(records[0]) == nil {
		return 0, nil
	}
	return 1, nil
}

func (c *courier) auditIfDue(ctx context.Context) {
	if time.Now().Before(c.auditAt) {
		return
	}
	if err := c.audit(ctx); err != nil {
		c.log.DebugContext(ctx, "cannot compare the running matches with the history yet", "error", err)
		c.auditAt = time.Now().Add(auditSoon)
	} else {
		c.auditAt = time.Now().Add(auditPeriod)
	}
}

// audit finds the starts that the history lacks, and the matches that it wrongly holds as running.
func (c *courier) audit(ctx context.Context) error {
	if !c.saver.Loaded() && time.Since(c.began) < awaitSavedFor {
		return errSavedUnread
	}
	ctx, cancel := context.WithTimeout(ctx, auditTimeout)
	defer cancel()
	inHistory := map[string]bool{}
	for after := ""; len(inHistory) < maxAudited; {
		page, err := c.hub.ListRunning(ctx, &uplinkv1.ListRunningRequest{After: after})
		if err != nil {
			return fmt.Errorf("list the running matches: %w", err)
		}
		if page.GetNoHistory() {
			c.index.forgive()
			return nil
		}
		if len(page.GetMatchIds()) == 0 {
			break
		}
		for _, id := range page.GetMatchIds() {
			inHistory[id], after = true, id
		}
	}
	// A leader that was paused past its lease has yet to see the matches that the next one began.
	if !c.index.knowsAll(inHistory) {
		if err := c.servers.CatchUp(ctx); err != nil {
			return fmt.Errorf("read the servers before calling a match lost: %w", err)
		}
	}
	c.index.compare(inHistory)
	return nil
}
