package mysql

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/lighterdata/lighter/connectors/internal/sqlload"
	"github.com/lighterdata/lighter/protocol"
)

// The server spells some values otherwise than a record does, so a column that becomes text has
// its values respelt. No transaction can hold both steps. In between, the column's comment says
// which spelling it is due, and a load that finds that comment finishes the work.
const destRespellPrefix = "Lighter is respelling this column: "

// A destSpelling has formats for SQL that turns a text (1) from the server's spelling into a
// record's, and back where the server cannot read that. Each leaves its own result as it is.
type destSpelling struct{ ofRecord, ofServer string }

const (
	destTrimmed   = `IF(%[1]s LIKE '%%.%%', TRIM(TRAILING '.' FROM TRIM(TRAILING '0' FROM %[1]s)), %[1]s)`
	destTimestamp = `REPLACE(` + destTrimmed + `, ' ', 'T')`

	// A record has an exponent below 0.0001, and gives it a sign and two digits.
	destFraction = `SUBSTRING_INDEX(%[1]s, '.', -1)`
	destDigits   = `TRIM(LEADING '0' FROM ` + destFraction + `)`
	destFloat    = `CASE WHEN %[1]s REGEXP 'e[0-9]' THEN REPLACE(%[1]s, 'e', 'e+')
		WHEN %[1]s REGEXP '^-?0[.]0000' THEN CONCAT(IF(%[1]s LIKE '-%%', '-', ''),
			TRIM(TRAILING '.' FROM CONCAT(LEFT(` + destDigits + `, 1), '.', SUBSTRING(` + destDigits + `, 2))),
			'e-', LPAD(LENGTH(` + destFraction + `) - LENGTH(` + destDigits + `) + 1, 2, '0'))
		ELSE %[1]s END`
)

var destSpellings = map[protocol.Kind]destSpelling{
	protocol.KindBoolean: {
		ofRecord: `CASE %[1]s WHEN '1' THEN 'true' WHEN '0' THEN 'false' ELSE %[1]s END`,
		ofServer: `CASE %[1]s WHEN 'true' THEN '1' WHEN 'false' THEN '0' ELSE %[1]s END`,
	},
	protocol.KindDecimal:   {ofRecord: destTrimmed},
	protocol.KindFloat:     {ofRecord: destFloat},
	protocol.KindTime:      {ofRecord: destTrimmed},
	protocol.KindTimestamp: {ofRecord: destTimestamp},
	protocol.KindTimestampTZ: {
		ofRecord: `IF(%[1]s LIKE '%%Z', %[1]s, CONCAT(` + destTimestamp + `, 'Z'))`,
		ofServer: `TRIM(TRAILING 'Z' FROM %[1]s)`,
	},
}

// destSpeltAs returns the key of a column's spelling. It has none if a record spells its values as the server does.
func destSpeltAs(c sqlload.Column, zoned bool) protocol.Kind {
	switch {
	case c.Type.Kind == protocol.KindTimestamp && zoned:
		return protocol.KindTimestampTZ
	case c.Type.Kind == protocol.KindDecimal && c.SQL != destAnyDecimal: // a source spells out the scale that it declares
		return ""
	}
	return c.Type.Kind
}

func destIsText(c sqlload.Column) bool {
	return c.Type.Kind == protocol.KindString || c.Type.Kind == protocol.KindJSON
}

// destWidened is [sqlload.Traits.Widened].
func destWidened(c sqlload.Retyping) string {
	name := backquote(c.From.Name)
	spelling, differs := destSpellings[destSpeltAs(c.From, c.Zoned)]
	if !differs || !destIsText(c.To) {
		return name
	}
	return fmt.Sprintf(spelling.ofRecord, "CONCAT("+name+")")
}

func (*destDialect) CheckChange(_ context.Context, t, planned *sqlload.Table) error {
	for _, c := range t.Retyped(planned) {
		isBinary, willBeBinary := c.Type.Kind == protocol.KindBinary, planned.Column(c.Name).Type.Kind == protocol.KindBinary
		if isBinary != willBeBinary {
			return protocol.CodeTableInTheWay.Refusef("column %q of table %q cannot be widened to text, since its bytes may not be text", c.Name, t.Name).
				WithHint("rename the column, which keeps its values, and the next run adds a new one")
		}
	}
	return nil
}

func (d *destDialect) Retype(ctx context.Context, t *sqlload.Table, changes []sqlload.Retyping) error {
	for _, c := range changes {
		if err := d.retype(ctx, t, c); err != nil {
			return err
		}
	}
	return nil
}

func (d *destDialect) retype(ctx context.Context, t *sqlload.Table, c sqlload.Retyping) error {
	from, to := destSpeltAs(c.From, c.Zoned), destSpeltAs(c.To, c.Zoned)
	_, due, wasCut := strings.Cut(c.From.SQL, destRespellPrefix)
	switch {
	case wasCut:
		return d.finishRespelling(ctx, t, c.To, protocol.Kind(strings.TrimSuffix(due, "'")))
	case destIsText(c.To) && destSpellings[from].ofRecord != "":
		if err := d.startRespelling(ctx, t, c.To, from); err != nil {
			return err
		}
		return d.finishRespelling(ctx, t, c.To, from)
	case destIsText(c.From) && destSpellings[to].ofServer != "":
		return d.narrow(ctx, t, c, to)
	}
	return d.modify(ctx, t, c.To)
}

// narrow turns text into a type whose values it all has. If the server refuses, the column is left as it was.
func (d *destDialect) narrow(ctx context.Context, t *sqlload.Table, c sqlload.Retyping, kind protocol.Kind) error {
	if err := d.startRespelling(ctx, t, c.From, kind); err != nil {
		return err
	}
	err := d.respell(ctx, t, c.From, destSpellings[kind].ofServer)
	if err == nil {
		err = d.modify(ctx, t, c.To)
	}
	if err != nil {
		return errors.Join(err, d.finishRespelling(ctx, t, c.From, kind))
	}
	return nil
}

func (d *destDialect) startRespelling(ctx context.Context, t *sqlload.Table, text sqlload.Column, kind protocol.Kind) error {
	text.SQL = destCommented(text.SQL, destRespellPrefix+string(kind))
	return d.modify(ctx, t, text)
}

func (d *destDialect) finishRespelling(ctx context.Context, t *sqlload.Table, text sqlload.Column, kind protocol.Kind) error {
	if err := d.respell(ctx, t, text, destSpellings[kind].ofRecord); err != nil {
		return err
	}
	return d.modify(ctx, t, text)
}

func (d *destDialect) respell(ctx context.Context, t *sqlload.Table, c sqlload.Column, format string) error {
	name := d.tr.Quote(c.Name)
	return d.run(ctx, fmt.Sprintf("UPDATE %s SET %s = %s WHERE %[2]s IS NOT NULL", d.tr.Ref(t.Name), name, fmt.Sprintf(format, name)))
}

func (d *destDialect) modify(ctx context.Context, t *sqlload.Table, c sqlload.Column) error {
	return d.alter(ctx, t, "MODIFY "+d.tr.Quote(c.Name)+" "+c.SQL)
}
