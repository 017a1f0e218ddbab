package history

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/regatta-dev/regatta/internal/wait"
)

const (
	// firstOpenWait is how long a call that comes as the hub starts waits for the database.
	firstOpenWait = 2 * time.Second
	readTimeout   = 5 * time.Second
	writeTimeout  = 10 * time.Second
	pollTimeout   = 3 * time.Second
	// pollInterval is how soon a replica learns of another's writes, and notifyGap the least time between two wake-ups of watches.
	pollInterval = 200 * time.Millisecond
	notifyGap    = 50 * time.Millisecond

	noAnswer = "its database cannot be reached; the hub's log has the cause"
)

// session is one period in which the database is open.
type session struct {
	*database

	h     *History
	life  context.Context
	end   context.CancelCauseFunc
	users wait.InFlight
	jobs  chan *job
	wrote wait.Signal
	// complaints keeps a flood of failed reads out of the log.
	complaints rate.Sometimes
}

// Run keeps the database open, migrated and trimmed until ctx ends, and then closes it.
func (h *History) Run(ctx context.Context) {
	if h.open == nil {
		h.cfg.Log.Warn(ErrOff.Error())
		return
	}
	tried := sync.OnceFunc(func() { close(h.tried) })
	defer tried()
	for pauses := wait.Backoff(100*time.Millisecond, 2*time.Second); ; {
		db, err := h.openDated(ctx)
		if err == nil {
			began := time.Now()
			if err = h.serve(ctx, db, tried); time.Since(began) > time.Minute {
				pauses.Reset()
			}
		}
		if ctx.Err() != nil {
			return
		}
		h.setState(Away, problemOf(err, noAnswer), err)
		if isDamage(err) {
			setAside(h.cfg, err)
		} else {
			tried()
		}
		if !wait.Sleep(ctx, pauses.NextBackOff()) {
			return
		}
	}
}

// openDated gives a new database its first sequence number, so that even its first cursor is its own.
func (h *History) openDated(ctx context.Context) (*database, error) {
	db, err := h.open(ctx)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	err = db.transact(ctx, db.writer, nil, func(t tx) error {
		var horizon int64
		if err := t.first(ctx, "SELECT horizon FROM head", nil, &horizon); err != nil || horizon != 0 {
			return err
		}
		now := h.cfg.Now().UnixNano()
		return t.exec(ctx, "UPDATE head SET seq = ?, horizon = ? WHERE horizon = 0", now, now)
	})
	if err != nil {
		db.close()
		return nil, err
	}
	return db, nil
}

// serve returns why the database was lost, once it is closed.
func (h *History) serve(ctx context.Context, db *database, opened func()) error {
	s := &session{
		database: db, h: h, jobs: make(chan *job), wrote: wait.NewSignal(), complaints: rate.Sometimes{Interval: 10 * time.Second},
	}
	s.life, s.end = context.WithCancelCause(ctx)
	h.setSession(s)
	h.setState(Up, "", nil)
	opened()

	var loops sync.WaitGroup
	loops.Go(s.write)
	loops.Go(s.endAbandoned)
	s.end(s.poll())
	h.setSession(nil)
	loops.Wait()
	cause := context.Cause(s.life)
	if ctx.Err() == nil {
		h.setState(Away, problemOf(cause, noAnswer), cause)
	}
	s.users.Drain(context.WithoutCancel(ctx)) // the end of its life has cancelled them all
	db.close()
	return cause
}

func (h *History) setSession(s *session) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.session = s
}

// poll wakes the watches when any replica has written, until the database fails to answer.
func (s *session) poll() error {
	for seen := int64(0); ; {
		var seq int64
		ctx, cancel := context.WithTimeout(s.life, pollTimeout)
		err := s.poller.QueryRowContext(ctx, "SELECT seq FROM head").Scan(&seq)
		cancel()
		if err != nil {
			return fmt.Errorf("read the latest sequence number: %w", err)
		}
		if seq != seen {
			seen = seq
			s.h.changed.Notify()
		}
		wait.Sleep(s.life, notifyGap)
		select {
		case <-s.wrote:
		case <-time.After(pollInterval):
		case <-s.life.Done():
			return nil
		}
	}
}

// current fails at once if the database is away.
func (h *History) current(ctx context.Context) (*session, error) {
	if h.open == nil {
		return nil, ErrOff
	}
	select {
	case <-h.tried:
	case <-time.After(firstOpenWait):
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	switch {
	case h.session != nil:
		return h.session, nil
	case h.status.State == Away:
		return nil, unavailable(h.status.Problem)
	}
	return nil, unavailable(noAnswer)
}

// lane lets one read of a costly kind run at a time. SQLite runs on the hub's own cores, and lookups must find a free connection.
type lane chan struct{}

// readIn is read for a costly kind. The wait for its turn is as long as a read may be.
func (h *History) readIn(ctx context.Context, l lane, queries func(context.Context, tx) error) error {
	select {
	case l <- struct{}{}:
		defer func() { <-l }()
		return h.read(ctx, queries)
	case <-time.After(readTimeout):
		return unavailable("its database is busy")
	case <-ctx.Done():
		return ctx.Err()
	}
}

// read runs queries on one snapshot of the database.
func (h *History) read(caller context.Context, queries func(context.Context, tx) error) error {
	s, err := h.current(caller)
	if err != nil {
		return err
	}
	if !s.users.Enter() {
		return unavailable(noAnswer)
	}
	defer s.users.Leave()
	ctx, cancel := context.WithTimeout(caller, readTimeout)
	defer cancel()
	defer context.AfterFunc(s.life, cancel)()
	err = s.transact(ctx, s.readers, &sql.TxOptions{ReadOnly: true, Isolation: s.snapshot}, func(t tx) error { return queries(ctx, t) })
	switch {
	case err == nil:
		return nil
	case caller.Err() != nil:
		return caller.Err()
	case isDamage(err):
		s.end(err)
	}
	s.complaints.Do(func() { h.cfg.Log.Warn("the history could not be read", "error", err) })
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return unavailable(fmt.Sprintf("its database did not answer in %s", readTimeout))
	}
	return unavailable("its database could not be read; the hub's log has the cause")
}
