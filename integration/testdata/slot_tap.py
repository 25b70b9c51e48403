#!/usr/bin/env python3
"""A LOG_BASED tap with the habits of pipelinewise-tap-postgres, over files in the current folder.

changes has a line "TABLE +ID" or "TABLE -ID" for each change, and a line's number is its LSN.
slot has the LSN up to which changes are discarded. If crash exists, a snapshot dies before its first row.
"""
import argparse
import json
import pathlib
import sys
import time

TABLES = ["a", "b"]
SCHEMA = {"type": "object", "properties": {"id": {"type": "integer"}}}
SLOT = pathlib.Path("slot")

parser = argparse.ArgumentParser()
parser.add_argument("--discover", action="store_true")
for flag in ("--config", "--catalog", "--state"):
    parser.add_argument(flag, type=lambda path: json.load(open(path)), default={})
args = parser.parse_args()
changes = [line.split() for line in open("changes")]
state = args.state


def send(kind, **fields):
    print(json.dumps({"type": kind, **fields}), flush=True)


def snapshot(table, bookmark):
    version = time.time_ns() // 1000
    state["currently_syncing"] = table
    state.setdefault("bookmarks", {})[table] = {**bookmark, "version": version}
    send("STATE", value=state)
    if pathlib.Path("crash").exists():
        sys.exit(1)
    rows = set()
    for name, change in changes:
        if name == table:
            rows ^= {abs(int(change))}
    for row in sorted(rows):
        send("RECORD", stream=table, version=version, record={"id": row})
    send("ACTIVATE_VERSION", stream=table, version=version)
    state["currently_syncing"] = None
    send("STATE", value=state)


def follow(tables):
    bookmarks = {table: state["bookmarks"][table] for table in tables}
    start = max(int(SLOT.read_text()), min(b["lsn"] for b in bookmarks.values()))
    SLOT.write_text(str(start))
    kept = {"currently_syncing": state["currently_syncing"], "bookmarks": bookmarks}
    for table, change in changes[start:]:
        if table in tables:
            deleted = "2024-01-01T00:00:00Z" if int(change) < 0 else None
            record = {"id": abs(int(change)), "_sdc_deleted_at": deleted}
            send("RECORD", stream=table, version=bookmarks[table]["version"], record=record)
    for bookmark in bookmarks.values():
        bookmark["lsn"] = len(changes)
    send("STATE", value=kept)


if args.discover:
    print(json.dumps({"streams": [{"stream": t, "key_properties": ["id"], "schema": SCHEMA} for t in TABLES]}))
    sys.exit()
following = []
for entry in args.catalog["streams"]:
    table, meta = entry["stream"], entry["metadata"][0]["metadata"]
    if not meta["selected"]:
        continue
    send("SCHEMA", stream=table, schema=SCHEMA, key_properties=["id"])
    if meta["replication-method"] != "LOG_BASED":
        snapshot(table, {})
    elif table in state.get("bookmarks", {}):
        following.append(table)
    else:
        snapshot(table, {"lsn": len(changes)})
if following:
    follow(following)
