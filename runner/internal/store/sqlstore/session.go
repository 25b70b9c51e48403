package sqlstore

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/store"
)

// Over a silent link a holder gives its lock up within pingEvery + usualPatience. That leaves
// its connectors time to stop before the server's keepalives free the lock, after a minute.
const (
	pingEvery       = 2 * time.Second
	keepalives      = `SET tcp_keepalives_idle = 30; SET tcp_keepalives_interval = 10; SET tcp_keepalives_count = 3;`
	sessionSettings = keepalives + `SET statement_timeout = 0; SET lock_timeout = 0`
)

// A session is a connection outside the pool, whose locks end with it.
type session struct {
	*postgres
	conn *pgx.Conn
	// pid is that of its process on the server.
	pid int
}

func (b *postgres) connect(ctx context.Context) (*session, error) {
	var conn *pgx.Conn
	err := b.watchdog.run(ctx, func(ctx context.Context) (err error) {
		conn, err = pgx.ConnectConfig(ctx, b.config)
		return err
	})
	if errors.Is(err, store.ErrSilent) {
		return nil, err
	}
	if refusal, ok := errors.AsType[*protocol.Failure](err); ok {
		return nil, refusal
	}
	if err != nil {
		return nil, &protocol.Failure{Message: b.masker.Mask(err.Error()), Hint: "check the store's URL, and that the server is running"}
	}
	c := &session{postgres: b, conn: conn}
	err = b.watchdog.run(ctx, func(ctx context.Context) error {
		if _, err := conn.Exec(ctx, sessionSettings); err != nil {
			return err
		}
		return conn.QueryRow(ctx, `SELECT pg_backend_pid()`).Scan(&c.pid)
	})
	if err != nil {
		c.release()
		return nil, err
	}
	return c, nil
}

func (c *session) ask(ctx context.Context, query string, args ...any) (yes bool, err error) {
	err = c.watchdog.run(ctx, func(ctx context.Context) error {
		return c.conn.QueryRow(ctx, query, args...).Scan(&yes)
	})
	return yes, err
}

// await runs a statement that may wait long for a lock. That is no silence
// for as long as the server says, through the pool, that the session waits.
func (c *session) await(ctx context.Context, statement string, args ...any) error {
	return c.watchdog.run(ctx, func(ctx context.Context) error {
		go c.vouch(ctx)
		_, err := c.conn.Exec(ctx, statement, args...)
		return err
	})
}

func (c *session) vouch(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(doubtfulPatience / 2):
		}
		var waits bool
		err := c.db.QueryRowContext(ctx, `SELECT EXISTS (SELECT FROM pg_locks WHERE pid = $1 AND NOT granted)`, c.pid).Scan(&waits)
		if err == nil && waits {
			progress(ctx)
		}
	}
}

// release frees the session's locks before it returns, which closing alone would not.
func (c *session) release() {
	ctx := context.Background()
	_ = c.watchdog.run(ctx, func(ctx context.Context) error {
		_, err := c.conn.Exec(ctx, `SELECT pg_advisory_unlock_all()`)
		return err
	})
	ctx, cancel := context.WithTimeout(ctx, doubtfulPatience)
	defer cancel()
	_ = c.conn.Close(ctx)
}

func (c *session) lockAlone(ctx context.Context, connection string) error {
	got, err := c.ask(ctx, `SELECT pg_try_advisory_lock($1)`, lockID(connection, "run"))
	if err != nil {
		return err
	}
	if !got {
		return store.ErrBusy
	}
	return c.showAlive(ctx, connection)
}

// showAlive takes the second lock in common, since a job may have several runners.
func (c *session) showAlive(ctx context.Context, connection string) error {
	return c.await(ctx, `SELECT pg_advisory_lock_shared($1)`, lockID(connection, "alive"))
}

// hold keeps the locks that take gets in a new session.
func (b *postgres) hold(ctx context.Context, take func(*session) error) (store.Lock, error) {
	c, err := b.connect(ctx)
	if err != nil {
		return nil, err
	}
	if err := take(c); err != nil {
		c.release()
		return nil, err
	}
	held, stop := context.WithCancel(context.Background())
	l := &sessionLock{stop: stop, lost: make(chan struct{}), done: make(chan struct{})}
	go l.watch(held, c)
	return l, nil
}

type sessionLock struct {
	stop       context.CancelFunc
	lost, done chan struct{}
}

func (l *sessionLock) watch(held context.Context, c *session) {
	defer close(l.done)
	defer c.release()
	for {
		// Reading notices a closed link at once, and a ping notices a silent one.
		wait, cancel := context.WithTimeout(held, c.quiet)
		_, err := c.conn.WaitForNotification(wait)
		cancel()
		if held.Err() == nil && errors.Is(wait.Err(), context.DeadlineExceeded) {
			err = c.ping(held)
		}
		if held.Err() != nil {
			return
		}
		if err != nil {
			close(l.lost)
			return
		}
	}
}

// ping has the usual patience while the lock is held, whatever other calls have met.
// Unlocking does not cut it short on a sound link, where the session must live to be released.
func (c *session) ping(held context.Context) error {
	patience := func() time.Duration {
		if held.Err() == nil {
			return usualPatience
		}
		return c.watchdog.patience()
	}
	return c.watchdog.runWith(context.Background(), patience, c.conn.Ping)
}

func (l *sessionLock) Lost() <-chan struct{} { return l.lost }

func (l *sessionLock) Unlock() {
	l.stop()
	<-l.done
}
