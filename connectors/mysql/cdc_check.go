package mysql

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/lighterdata/lighter/connectors/mysql/binlog"
	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/protocol"
)

// The server's errors that a capture tells apart.
const (
	errAccessDenied    = 1045
	errNoSuchTable     = 1146
	errPrivilegeNeeded = 1227
	errLogUnreadable   = 1236
)

// shortRetention is how long a log must be kept not to earn a warning.
const shortRetention = 24 * time.Hour

// requirements collects what the server and the user lack, and the remedy of each.
type requirements struct {
	lacks, statements, options []string
}

// needSQL notes a lack that a statement mends.
func (r *requirements) needSQL(what, statement string) {
	r.lacks, r.statements = append(r.lacks, what), append(r.statements, statement)
}

// needOption notes a lack that takes a restart.
func (r *requirements) needOption(what, option string) {
	r.lacks, r.options = append(r.lacks, what), append(r.options, option)
}

func (r *requirements) failure() error {
	if r.lacks == nil {
		return nil
	}
	var steps []string
	if r.statements != nil {
		steps = append(steps, "as an administrator, run: "+strings.Join(r.statements, " "))
	}
	if r.options != nil {
		steps = append(steps, "in the server's option file, under [mysqld], "+strings.Join(r.options, ", ")+", and restart the server")
	}
	return protocol.CodeCDCNotSetUp.Refusef("change data capture needs %s", strings.Join(r.lacks, ", and ")).WithHint("%s", strings.Join(steps, " Then "))
}

// checkCapture fails with all that the server and the user lack, and warns of what concerns only some tables.
func (s *source) checkCapture(ctx context.Context) error {
	settings, err := s.logSettings(ctx)
	if err != nil {
		return err
	}
	if err := s.checkLog(ctx, settings); err != nil {
		return err
	}
	seconds, _ := strconv.Atoi(settings.values["binlog_expire_logs_seconds"]) // 0 is for ever
	if kept := time.Duration(seconds) * time.Second; kept > 0 && kept < shortRetention {
		sdk.Warnf(ctx, "the server keeps its binary log for only %s, and a longer pause between two runs will need a new snapshot. Raise binlog_expire_logs_seconds", kept)
	}
	relations, err := s.relations(ctx)
	if err == nil {
		err = s.findObstacles(ctx, relations)
	}
	for _, rel := range relations {
		if rel.obstacle != "" && rel.kind != "VIEW" {
			message := fmt.Sprintf("table %s is not captured, and can only be read in full or by a cursor: %s", rel.ID, rel.obstacle)
			sdk.Notify(ctx, protocol.Notice{Kind: protocol.NoticeWarning, Stream: rel.ID, IfSelected: true, Message: message})
		}
	}
	return err
}

// checkLog fails unless the log has every change, and the user may read it.
func (s *source) checkLog(ctx context.Context, settings logSettings) error {
	var r requirements
	s.checkSettings(&r, settings)
	if err := s.checkGrants(ctx, &r, settings); err != nil {
		return err
	}
	if r.lacks != nil {
		return r.failure()
	}
	status, err := s.logStatus(ctx, settings)
	if err != nil {
		return err
	}
	if status.isFiltered { // which go by a session's default database, and so can drop a TRUNCATE of any table
		r.needOption("a binary log with no filters", "remove binlog_do_db and binlog_ignore_db")
	}
	hidesUpdates, err := s.hidesReplicatedUpdates(ctx, settings)
	if err != nil {
		return err
	}
	if hidesUpdates {
		option := "log_replica_updates"
		if s.session.mariaDB {
			option = "log_slave_updates"
		}
		r.needOption("a replica to log what it receives", "set "+option+" = ON")
	}
	return r.failure()
}

func (s *source) checkSettings(r *requirements, settings logSettings) {
	if settings.values["log_bin"] != "ON" {
		r.needOption("the binary log", "set log_bin = binlog and remove skip_log_bin")
	}
	need := func(name, value string) {
		if cmp.Or(settings.values[name], value) == value {
			return
		}
		setting := name + " = " + value
		if s.session.mariaDB {
			r.needSQL(setting, "SET GLOBAL "+setting+"; /* and put it in the option file */")
		} else {
			r.needSQL(setting, "SET PERSIST "+setting+";")
		}
	}
	need("binlog_format", "ROW")
	need("binlog_row_image", "FULL")
	need("binlog_alter_two_phase", "OFF")
	if settings.values["server_id"] == "0" {
		need("server_id", "1")
	}
}

// checkGrants tries each privilege, since one may also come from a role.
func (s *source) checkGrants(ctx context.Context, r *requirements, settings logSettings) error {
	server, err := s.logServer(ctx)
	if err != nil {
		return err
	}
	var missing []string
	try := func(privilege string, refusal error) {
		switch errorNumber(refusal) {
		case errPrivilegeNeeded, errAccessDenied:
			missing = append(missing, privilege)
		case errLogUnreadable: // it is off, or the file has just been purged
		default:
			err = cmp.Or(err, refusal)
		}
	}
	try("REPLICATION CLIENT", s.exec(ctx, settings.statusSQL))
	_, refusal := server.Identify(ctx, binlog.Position{})
	try("REPLICATION SLAVE", refusal)
	if !settings.usesGTIDs { // see [capture.committing]
		try("PROCESS", s.exec(ctx, "SELECT count(*) FROM information_schema.innodb_trx"))
	}
	if err != nil || missing == nil {
		return err
	}
	account, err := s.text(ctx, "current_user()")
	at := max(strings.LastIndex(account, "@"), 0)
	user, host := account[:at], strings.TrimPrefix(account[at:], "@")
	privileges := strings.Join(missing, ", ")
	r.needSQL("a user with "+privileges, fmt.Sprintf("GRANT %s ON *.* TO %s@%s;", privileges, backquote(user), backquote(host)))
	return err
}

// hidesReplicatedUpdates reports whether the server is a replica that does not log what it applies.
func (s *source) hidesReplicatedUpdates(ctx context.Context, settings logSettings) (hides bool, err error) {
	switch {
	case cmp.Or(settings.values["log_replica_updates"], settings.values["log_slave_updates"]) == "ON":
		return false, nil
	case s.session.mariaDB: // which shows a replica's status only to another privilege
		return settings.values["gtid_slave_pos"] != "", nil
	}
	err = s.Scan(ctx, "SHOW REPLICA STATUS", func([][]byte) error {
		hides = true
		return nil
	})
	return hides, err
}
