# Adds one file of deletes to the table "users", as Spark or Flink would. pyiceberg has no call for that.
# It deletes the first row of each data file, or with `by_equality` the id 1.
import io
import time
import uuid

import pyarrow.parquet as pq
from pyiceberg import manifest as m
from pyiceberg.table.snapshots import Operation, Snapshot, Summary
from pyiceberg.table.update import AddSnapshotUpdate, SetSnapshotRefUpdate
from pyiceberg.typedef import Record

t = table("users")
parent = t.current_snapshot()
snapshot_id, sequence = t.metadata.new_snapshot_id(), t.metadata.next_sequence_number()


def field(name, kind, field_id):
    return pa.field(name, kind, nullable=False, metadata={"PARQUET:field_id": str(field_id)})


if by_equality:
    deletes = pa.table([[1]], schema=pa.schema([field("id", pa.int64(), 1)]))
else:
    paths = sorted(task.file.file_path for task in t.scan().plan_files())
    columns = [field("file_path", pa.string(), 2147483546), field("pos", pa.int64(), 2147483545)]
    deletes = pa.table([paths, [0] * len(paths)], schema=pa.schema(columns))
content = io.BytesIO()
pq.write_table(deletes, content)
path = f"{t.location()}/data/{uuid.uuid4()}.parquet"
with t.io.new_output(path).create() as out:
    out.write(content.getvalue())
file = m.DataFile.from_args(
    content=m.DataFileContent.EQUALITY_DELETES if by_equality else m.DataFileContent.POSITION_DELETES,
    file_path=path, file_format=m.FileFormat.PARQUET, partition=Record(), record_count=len(deletes),
    file_size_in_bytes=len(content.getvalue()), equality_ids=[1] if by_equality else None)


class DeletesWriter(m.ManifestWriterV2):
    def content(self):
        return m.ManifestContent.DELETES

    @property
    def _meta(self):
        return {**super()._meta, "content": "deletes"}


def new_metadata_file():
    return t.io.new_output(f"{t.location()}/metadata/{uuid.uuid4()}.avro")


with DeletesWriter(t.spec(), t.schema(), new_metadata_file(), snapshot_id, "deflate") as manifest:
    manifest.add(m.ManifestEntry.from_args(status=m.ManifestEntryStatus.ADDED, snapshot_id=snapshot_id, data_file=file))
manifest_list = new_metadata_file()
with m.write_manifest_list(2, manifest_list, snapshot_id, parent.snapshot_id, sequence, "deflate") as writer:
    writer.add_manifests([manifest.to_manifest_file()] + parent.manifests(t.io))
snapshot = Snapshot(
    snapshot_id=snapshot_id, parent_snapshot_id=parent.snapshot_id, sequence_number=sequence, timestamp_ms=int(time.time() * 1000) + 5,
    manifest_list=manifest_list.location, summary=Summary(Operation.DELETE), schema_id=t.schema().schema_id)
t._do_commit((AddSnapshotUpdate(snapshot=snapshot), SetSnapshotRefUpdate(snapshot_id=snapshot_id, ref_name="main", type="branch")), ())
