package mysql

import (
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/go-sql-driver/mysql"

	"github.com/lighterdata/lighter/connectors/internal/dbconn"
	"github.com/lighterdata/lighter/connectors/mysql/binlog"
	"github.com/lighterdata/lighter/protocol"
)

// errorNumber returns the number of the server's error in err, or 0.
func errorNumber(err error) uint16 {
	if e, ok := errors.AsType[*mysql.MySQLError](err); ok {
		return e.Number
	}
	return 0
}

// leadingWords ends where a message starts to quote a value.
var leadingWords = regexp.MustCompile(`^[\pL /]*`)

// classify turns an error of the driver into a [protocol.Failure] that holds no
// row's value, and still unwraps to the original. Other errors pass through.
func classify(err error) error {
	e, fromServer := errors.AsType[*mysql.MySQLError](err)
	switch {
	case dbconn.Classified(err):
		return err
	case errors.Is(err, mysql.ErrNoTLS):
		return protocol.Configf("the server does not offer TLS").WithHint(`turn on TLS in the server, or set "tls" to "prefer"`)
	case errors.Is(err, binlog.ErrOtherServer):
		return &protocol.Failure{Kind: protocol.TransientError, Err: err, Hint: "unless it has just failed over, connect to one server, and not through a load balancer"}
	case errors.Is(err, mysql.ErrInvalidConn), errors.Is(err, driver.ErrBadConn), errors.Is(err, sql.ErrConnDone):
		return dbconn.Lost(err)
	case !fromServer:
		return dbconn.Network(err)
	}
	f, message, class := &protocol.Failure{Kind: protocol.ConfigError}, e.Message, string(e.SQLState[:2])
	switch e.Number {
	case 1045, 1698, 1130:
		f.Hint = "check the user, the password and the TLS settings, and that the user may connect from this host"
	case 1049:
		f.Hint = "check the database's name, or create it"
	case 1044, 1142, 1143, 1227, 1356, 1370:
		f.Hint = "grant the user that privilege, or connect as another user"
	case 1290, 1792:
		f.Hint = "a source's SQL may only read, and a destination needs a server that accepts writes"
	case 3159:
		f.Hint = `set "tls" to "require" or stricter`
	case 1153, 1301:
		f.Hint = "raise the server's max_allowed_packet"
	case 1040, 1053, 1158, 1159, 1160, 1161, 1203, 1205, 1213, 1226, 1317, 1412, 1927, 4031:
		f.Kind = protocol.TransientError
	case 1644: // SIGNAL, which may say anything
		message = "a trigger or routine raised an error"
	default:
		if class != "42" && class != "3D" { // these quote only names and SQL
			message = strings.TrimSpace(leadingWords.FindString(message))
			if class != "22" && class != "23" && class != "21" {
				f.Kind = protocol.SystemError
			}
		}
	}
	f.Err = dbconn.Reword(err, strings.Replace(err.Error(), e.Error(), fmt.Sprintf("%s (error %d)", message, e.Number), 1))
	return f
}
