package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"

	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/protocol/row"
)

const tableRows = 12

// A span is the ids from From up to but not including To.
type span struct{ From, To, Process int }

type source struct{}

func (source) Streams(context.Context) ([]sdk.Stream, error) {
	return []sdk.Stream{{
		Name: "rows",
		Columns: []protocol.Column{
			{Name: "id", Type: protocol.Type{Kind: protocol.KindInteger}},
			{Name: "price", Type: protocol.Type{Kind: protocol.KindDecimal}},
			{Name: "note", Type: protocol.Type{Kind: protocol.KindString}},
		},
		Read: func(_ context.Context, _ *sdk.Request, out *sdk.Emitter) error {
			return emit(out, span{To: tableRows}, "private")
		},
	}}, nil
}

func emit(out *sdk.Emitter, ids span, note string) error {
	price := row.Value{Kind: row.Decimal, Text: []byte("1.50")}
	if out.Typed() {
		switch fault {
		case "typed-value":
			price = row.Float(2)
		case "typed-spelling":
			price = row.Float(1.5)
		case "typed-row-lost":
			ids.From++
		}
	}
	rows := out.Rows("id", "price", "note")
	for id := ids.From; id < ids.To; id++ {
		if err := rows.Row(row.Int(int64(id)), price, row.Text(note)); err != nil {
			return err
		}
	}
	return nil
}

func (source) Size(context.Context, *sdk.Request) (sdk.Size, error) {
	if fault == "small" {
		return sdk.Size{}, nil
	}
	return sdk.Size{Bytes: 1 << 20}, nil
}

func (source) Plan(_ context.Context, _ *sdk.Request, _ int, staged []json.RawMessage) (*sdk.Plan, error) {
	spans := []span{{From: 0, To: 4}, {From: 4, To: 8}, {From: 8, To: tableRows}}
	switch {
	case fault == "gap", fault == "gap-on-resume" && len(staged) > 0:
		spans[2].From++
	case fault == "overlap":
		spans[2].From--
	case fault == "range-twice":
		spans = append(spans, spans[0])
	case fault == "new-ranges":
		spans[0].Process = os.Getpid()
	}
	plan := &sdk.Plan{Snapshot: fmt.Sprint(os.Getpid())}
	for _, s := range spans {
		plan.Ranges = append(plan.Ranges, s)
	}
	plan.Version = func(context.Context, json.RawMessage) (string, error) {
		if fault == "plan-disagrees" {
			return "planned", nil
		}
		return version(plan.Snapshot), nil
	}
	return plan, nil
}

func version(snapshot string) string {
	switch fault {
	case "version-of-process":
		return fmt.Sprint(os.Getpid())
	case "version-of-snapshot":
		return snapshot
	}
	return "unchanged"
}

func (source) ReadSplit(_ context.Context, _ *sdk.Request, split sdk.Split, out *sdk.Emitter) (string, error) {
	var ids span
	if err := json.Unmarshal(split.Range, &ids); err != nil {
		return "", err
	}
	note := "private"
	switch {
	case fault == "split-value":
		note = "private too"
	case fault == "planner-only" && !split.Planned:
		return "", errors.New("no plan is open")
	case fault == "split-leaks":
		fmt.Fprintln(os.Stderr, "private/token-1")
	}
	return version(split.Snapshot), emit(out, ids, note)
}
