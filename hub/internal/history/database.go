package history

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"github.com/pressly/goose/v3"
)

const (
	// maxReaders bounds a replica's connections, with one each for the writer and the poller.
	maxReaders = 4
	// maxArguments is far below what either database takes in one statement.
	maxArguments = 4000
	// loadValues is about where a bulk load makes up for its extra round trip.
	loadValues = 200
)

//go:embed migrations
var migrations embed.FS

// dialect is all in which the two databases' SQL differs, besides their migrations.
type dialect struct {
	// numbered placeholders are $1 and so on. Statements are written with question marks.
	numbered bool
	// begin, if set, is the first statement of each transaction.
	begin string
	// snapshot is the level of isolation at which a transaction sees one moment.
	snapshot sql.IsolationLevel
	// contains is the condition that the column record has the bytes of an argument.
	contains string
	// load, if set, adds many rows faster than INSERT does.
	load func(ctx context.Context, conn *sql.Conn, table string, columns []string, rows [][]any) error
}

// database is an open SQLite or PostgreSQL.
type database struct {
	dialect

	writer, readers, poller *sql.DB
	// files is nil for PostgreSQL, whose disk is its operator's concern.
	files *files
}

func newDatabase(d dialect, pool func() *sql.DB) *database {
	limited := func(connections int) *sql.DB {
		db := pool()
		db.SetMaxOpenConns(connections)
		db.SetMaxIdleConns(connections)
		return db
	}
	return &database{dialect: d, writer: limited(1), readers: limited(maxReaders), poller: limited(1)}
}

// close ignores errors, since all that was committed is safe either way.
func (d *database) close() {
	for _, pool := range []*sql.DB{d.readers, d.poller, d.writer} {
		_ = pool.Close()
	}
}

// migrate brings the schema up to date, and refuses one that a later release has made.
func (d *database) migrate(ctx context.Context, kind goose.Dialect, folder string, options ...goose.ProviderOption) error {
	source, err := fs.Sub(migrations, "migrations/"+folder)
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(kind, d.writer, source, append(options, goose.WithTableName("history_schema"))...)
	if err != nil {
		return fmt.Errorf("load the migrations: %w", err)
	}
	found, known, err := provider.GetVersions(ctx)
	switch {
	case err != nil:
		return fmt.Errorf("read the schema's version: %w", err)
	case found > known:
		return plainError(fmt.Sprintf("its database has schema %d, and this hub reads only up to schema %d: run a newer hub", found, known))
	}
	if _, err := provider.Up(ctx); err != nil {
		return fmt.Errorf("migrate from schema %d to %d: %w", found, known, err)
	}
	return nil
}

// transact commits unless work fails. Its connection is idle or closed by the time it returns.
func (d *database) transact(ctx context.Context, pool *sql.DB, options *sql.TxOptions, work func(tx) error) error {
	conn, err := pool.Conn(ctx)
	if err != nil {
		return fmt.Errorf("connect: %w", err)
	}
	defer conn.Close()
	begun, err := conn.BeginTx(ctx, options)
	if err != nil {
		return fmt.Errorf("begin: %w", err)
	}
	t := tx{dialect: d.dialect, conn: conn, sql: begun}
	if d.begin != "" {
		err = t.exec(ctx, d.begin)
	}
	if err == nil {
		err = work(t)
	}
	if err != nil {
		_ = begun.Rollback() // if this fails too, the connection is dropped
		return err
	}
	return begun.Commit()
}

// tx is a transaction. Values reach it only as arguments, never as part of a statement.
type tx struct {
	dialect

	conn *sql.Conn
	sql  *sql.Tx
}

func (t tx) spell(statement string) string {
	if !t.numbered {
		return statement
	}
	var text strings.Builder
	for i, part := range strings.Split(statement, "?") {
		if i > 0 {
			text.WriteString("$" + strconv.Itoa(i))
		}
		text.WriteString(part)
	}
	return text.String()
}

func (t tx) exec(ctx context.Context, statement string, args ...any) error {
	_, err := t.sql.ExecContext(ctx, t.spell(statement), args...)
	return failed(statement, err)
}

// errEnough ends a query early, with nothing wrong.
var errEnough = errors.New("enough rows")

// each scans every row of a query into the same variables, and calls found after each.
func (t tx) each(ctx context.Context, statement string, args, into []any, found func() error) error {
	rows, err := t.sql.QueryContext(ctx, t.spell(statement), args...)
	if err != nil {
		return failed(statement, err)
	}
	defer rows.Close()
	for err == nil && rows.Next() {
		if err = rows.Scan(into...); err == nil {
			err = found()
		}
	}
	if errors.Is(err, errEnough) {
		return nil
	}
	return failed(statement, errors.Join(err, rows.Err()))
}

// first leaves its variables alone if the query has no row.
func (t tx) first(ctx context.Context, statement string, args []any, into ...any) error {
	return t.each(ctx, statement, args, into, func() error { return errEnough })
}

// column returns the values of a query that has one column.
func column[T any](ctx context.Context, t tx, statement string, args ...any) (values []T, err error) {
	var value T
	err = t.each(ctx, statement, args, []any{&value}, func() error {
		values = append(values, value)
		return nil
	})
	return values, err
}

// insert adds rows, whose values follow each other, with as few statements as it can.
func (t tx) insert(ctx context.Context, table, columns string, values []any, onConflict string) error {
	names := strings.Split(columns, ", ")
	width := len(names)
	if t.load != nil && onConflict == "" && len(values) >= loadValues {
		return failed("COPY "+table, t.load(ctx, t.conn, table, names, slices.Collect(slices.Chunk(values, width))))
	}
	for part := range slices.Chunk(values, maxArguments/width*width) {
		rows := strings.Repeat(","+marks(width), len(part)/width)[1:]
		if err := t.exec(ctx, "INSERT INTO "+table+" ("+columns+") VALUES "+rows+" "+onConflict, part...); err != nil {
			return err
		}
	}
	return nil
}

// marks returns "(?,?,?)" for 3. It needs at least 1.
func marks(n int) string { return "(?" + strings.Repeat(",?", n-1) + ")" }

// arguments returns values as a statement takes them, followed by more.
func arguments[T any](values []T, more ...any) []any {
	args := make([]any, 0, len(values)+len(more))
	for _, value := range values {
		args = append(args, value)
	}
	return append(args, more...)
}

func failed(statement string, err error) error {
	if err != nil {
		return fmt.Errorf("run %.60q: %w", statement, err)
	}
	return nil
}
