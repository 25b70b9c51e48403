package mysql

import (
	"context"
	"database/sql"
	"errors"
	"strconv"
	"strings"

	"github.com/lighterdata/lighter/connectors/mysql/binlog"
	"github.com/lighterdata/lighter/protocol"
)

// This file asks the server about its log.

// logSettings are the server's global variables that bear on its log.
type logSettings struct {
	values map[string]string
	// usesGTIDs says that each new transaction gets one.
	usesGTIDs bool
	// foldsNames says that the case of a table's name does not matter.
	foldsNames bool
	// logsCascades says that the rows which a foreign key changes are logged like any others.
	logsCascades bool
	// statusSQL shows where the log ends.
	statusSQL string
}

func (s *source) logSettings(ctx context.Context) (logSettings, error) {
	values, err := s.variables(ctx, "GLOBAL VARIABLES", "log_bin", "binlog_format", "binlog_row_image", "binlog_alter_two_phase",
		"binlog_expire_logs_seconds", "log_replica_updates", "log_slave_updates", "gtid_mode", "gtid_slave_pos",
		"server_id", "lower_case_table_names", "innodb_native_foreign_keys", "version")
	settings := logSettings{
		values:       values,
		usesGTIDs:    s.session.mariaDB || values["gtid_mode"] == "ON",
		foldsNames:   values["lower_case_table_names"] != "0",
		logsCascades: values["innodb_native_foreign_keys"] == "OFF",
		statusSQL:    "SHOW BINARY LOG STATUS",
	}
	if version := values["version"]; s.session.mariaDB || strings.HasPrefix(version, "8.0.") || strings.HasPrefix(version, "8.1.") {
		settings.statusSQL = "SHOW MASTER STATUS"
	}
	return settings, err
}

// variables returns those of some that SHOW lists, by their names in lower case.
func (s *source) variables(ctx context.Context, list string, names ...string) (map[string]string, error) {
	values := map[string]string{}
	err := s.Scan(ctx, "SHOW "+list+" WHERE variable_name IN ('"+strings.Join(names, "', '")+"')", func(row [][]byte) error {
		values[strings.ToLower(string(row[0]))] = string(row[1])
		return nil
	})
	return values, err
}

// text returns the value of an expression. It is for sets of GTIDs, which SHOW would cut short.
func (s *source) text(ctx context.Context, expression string) (value string, err error) {
	err = s.session.QueryRowContext(ctx, "SELECT "+expression).Scan(&value)
	return strings.ReplaceAll(value, "\n", ""), err
}

// A logStatus says where the log ends, and whether some databases are kept out of it.
type logStatus struct {
	end        binlog.Position
	isFiltered bool
}

func (s *source) logStatus(ctx context.Context, settings logSettings) (status logStatus, err error) {
	err = s.Scan(ctx, settings.statusSQL, func(row [][]byte) (err error) {
		status.end, err = parsePosition(string(row[0]), string(row[1]))
		status.isFiltered = len(row[2])+len(row[3]) > 0
		return err
	})
	if err == nil && status.end.File == "" {
		err = errors.New("the server does not say where its binary log ends")
	}
	return status, err
}

// logFiles returns the end of each file that the server has kept, oldest first.
func (s *source) logFiles(ctx context.Context) (ends []binlog.Position, err error) {
	err = s.Scan(ctx, "SHOW BINARY LOGS", func(row [][]byte) error {
		end, err := parsePosition(string(row[0]), string(row[1]))
		ends = append(ends, end)
		return err
	})
	return ends, err
}

func parsePosition(file, offset string) (binlog.Position, error) {
	n, err := strconv.ParseInt(offset, 10, 64)
	return binlog.Position{File: file, Offset: n}, err
}

// executedGTIDs returns those of all transactions that the server has, as [binlog.Server.Contains] takes them.
func (s *source) executedGTIDs(ctx context.Context) (string, error) {
	if s.session.mariaDB {
		return s.text(ctx, "@@global.gtid_binlog_state")
	}
	return s.text(ctx, "@@global.gtid_executed")
}

// purgedGTIDs returns those of the transactions that the server has, and that are in none of its files.
func (s *source) purgedGTIDs(ctx context.Context, firstFile string) (string, error) {
	if s.session.mariaDB {
		return s.gtidsAt(ctx, binlog.Position{File: firstFile, Offset: binlog.FirstOffset})
	}
	return s.text(ctx, "@@global.gtid_purged")
}

// gtidsAt is for MariaDB.
func (s *source) gtidsAt(ctx context.Context, at binlog.Position) (string, error) {
	var gtids sql.NullString
	err := s.session.QueryRowContext(ctx, "SELECT binlog_gtid_pos(?, ?)", at.File, at.Offset).Scan(&gtids)
	if err == nil && !gtids.Valid {
		err = &protocol.Failure{Kind: protocol.TransientError, Message: "the server has just purged " + at.File}
	}
	return gtids.String, err
}
