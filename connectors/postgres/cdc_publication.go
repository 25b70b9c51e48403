package postgres

import (
	"context"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/protocol"
)

const publicationOptions = "(publish = 'insert, update, delete, truncate', publish_via_partition_root = true)"

// A publication is what the server says of the connection's publication.
type publication struct {
	// whole says that it has [publicationOptions].
	exists, whole bool
	// names has each of its tables. entries has a [tableState.Published] for those with no row filter or column list.
	names, entries map[uint32]string
}

const publicationSQL = `
SELECT pubinsert AND pubupdate AND pubdelete AND pubtruncate AND pubviaroot, coalesce(prrelid, 0), coalesce(prrelid::regclass::text, ''),
	CASE WHEN to_jsonb(r)->>'prqual' IS NULL AND to_jsonb(r)->>'prattrs' IS NULL THEN concat(p.xmin, '/', r.oid) ELSE '' END
FROM pg_catalog.pg_publication p LEFT JOIN pg_catalog.pg_publication_rel r ON prpubid = p.oid WHERE pubname = $1`

func (c *capture) publication(ctx context.Context) (*publication, error) {
	p := &publication{names: map[uint32]string{}, entries: map[uint32]string{}}
	var oid uint32
	var name, entry string
	rows, _ := c.conn.Query(ctx, publicationSQL, c.name) // ForEachRow reports it
	_, err := pgx.ForEachRow(rows, []any{&p.whole, &oid, &name, &entry}, func() error {
		p.exists = true
		if oid != 0 {
			p.names[oid], p.entries[oid] = name, entry
		}
		return nil
	})
	return p, err
}

// publish makes the publication hold the tables. It leaves alone what is right,
// which an older checkpoint may rely on. A table is taken out once a confirmed
// run, whose tables are last, has gone on without it.
func (c *capture) publish(ctx context.Context, p *publication, last []uint32) error {
	absent := slices.DeleteFunc(slices.Clone(c.Tables), func(t *captured) bool { return p.entries[t.oid] != "" })
	var setUp string
	switch {
	case !p.exists:
		setUp = "CREATE PUBLICATION " + c.name + " WITH " + publicationOptions + "; "
	case !p.whole:
		setUp = "ALTER PUBLICATION " + c.name + " SET " + publicationOptions + "; "
	}
	if setUp != "" {
		if _, err := c.conn.Exec(ctx, setUp); err != nil {
			return mayNotPublish(err, setUp+c.addSQL(p, absent...))
		}
	}
	if err := c.add(ctx, p, absent); err != nil {
		return err
	}
	p, err := c.publication(ctx)
	if err != nil {
		return err
	}
	for _, t := range c.Tables {
		if !t.Follows() {
			t.state.Published = p.entries[t.oid]
		}
	}
	for oid, name := range p.names {
		if last == nil || slices.Contains(c.state.Tables, oid) || slices.Contains(last, oid) {
			continue
		}
		drop := "ALTER PUBLICATION " + c.name + " DROP TABLE ONLY " + name
		if _, err := c.conn.Exec(ctx, drop); sqlState(err) == "42501" {
			sdk.Infof(ctx, "table %s is published but not synced; the publication's owner can run: %s;", name, drop)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// add publishes the tables, and stops those that the user may not publish.
func (c *capture) add(ctx context.Context, p *publication, tables []*captured) error {
	if len(tables) == 0 {
		return nil
	}
	_, denial := c.conn.Exec(ctx, c.addSQL(p, tables...))
	if sqlState(denial) != "42501" {
		return denial
	}
	var denied []*captured
	for _, t := range tables {
		_, err := c.conn.Exec(ctx, c.addSQL(p, t))
		if sqlState(err) == "42501" {
			denied = append(denied, t)
		} else if err != nil {
			return err
		}
	}
	failure := mayNotPublish(denial, c.addSQL(p, denied...))
	if len(denied) == len(c.Global.Streams) {
		return failure
	}
	return c.CheckEach(ctx, func(t *captured) error {
		if slices.Contains(denied, t) {
			return failure
		}
		return nil
	})
}

// addSQL returns the statements that publish the tables whole.
func (c *capture) addSQL(p *publication, tables ...*captured) string {
	if len(tables) == 0 {
		return ""
	}
	alter := "ALTER PUBLICATION " + c.name
	var statements, added []string
	for _, t := range tables {
		if p.names[t.oid] != "" { // it has a row filter or a column list
			statements = append(statements, alter+" DROP TABLE ONLY "+t.From)
		}
		added = append(added, "ONLY "+t.From)
	}
	statements = append(statements, alter+" ADD TABLE "+strings.Join(added, ", "))
	return strings.Join(statements, "; ") + ";"
}

// mayNotPublish turns a denial into a failure that gives an administrator the SQL. Other errors pass through.
func mayNotPublish(err error, sql string) error {
	if sqlState(err) != "42501" {
		return err
	}
	return &protocol.Failure{
		Kind: protocol.ConfigError, Code: protocol.CodeCDCNotSetUp, Message: "the user may not publish the tables", Err: classify(err),
		Hint: "have a superuser run this in the source database, then sync again: " + sql,
	}
}
