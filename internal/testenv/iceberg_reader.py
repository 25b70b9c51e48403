"""Runs statements against an Iceberg catalog with pyiceberg; see Lake.PyIceberg."""
import json
import sys
import traceback
import warnings

import pyarrow as pa
from pyiceberg.catalog.rest import RestCatalog

warnings.simplefilter("ignore")


def text(value):
    if value is None:
        return "NULL"
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, bytes):
        return value.hex()
    return str(value)


def run(settings, code):
    namespace = settings["namespace"]
    catalog = RestCatalog("test", **{
        "uri": settings["catalog_url"],
        "warehouse": settings["warehouse"],
        "prefix": settings["prefix"],
        "py-io-impl": "pyiceberg.io.pyarrow.PyArrowFileIO",
        "s3.endpoint": settings["endpoint"],
        "s3.region": settings["region"],
        "s3.access-key-id": settings["access_key_id"],
        "s3.secret-access-key": settings["secret_access_key"],
    })

    def table(name):
        return catalog.load_table((namespace, name))

    def rows(name, columns, where="true"):
        names = columns.split(",")
        found = table(name).scan(row_filter=where, selected_fields=names).to_arrow()
        return ["|".join(text(row[column]) for column in names) for row in found.to_pylist()]

    def used_files(name):
        t = table(name)
        manifests = {m.manifest_path: m for s in t.snapshots() for m in s.manifests(t.io)}
        files = {e.data_file.file_path for m in manifests.values() for e in m.fetch_manifest_entry(t.io)}
        return files | set(manifests) | {s.manifest_list for s in t.snapshots()}

    scope = {"pa": pa, "catalog": catalog, "namespace": namespace, "table": table, "rows": rows, "used_files": used_files, "result": []}
    exec(code, scope)
    return [text(value) for value in scope["result"]]


for line in sys.stdin:
    try:
        answer = {"result": run(**json.loads(line))}
    except Exception:
        answer = {"error": traceback.format_exc()}
    print(json.dumps(answer), flush=True)
