# Makes the table "users" as Spark's import of a Hive table would: its file has no field ids, and lacks the partition's columns.
# The column "uid" is then renamed to "id".
import pyarrow.parquet as pq
from pyiceberg import manifest as m
from pyiceberg.typedef import Record

stored = pa.table({"uid": [1, 2], "name": ["a", "a"]})
partition = [pa.field("region", pa.string()), pa.field("year", pa.int32()), pa.field("day", pa.date32())]
catalog.create_namespace(namespace)
t = catalog.create_table((namespace, "users"), pa.schema(list(stored.schema) + partition))
with t.update_spec() as spec:
    for column in partition:
        spec.add_identity(column.name)

path = f"{t.location()}/data/imported.parquet"
with t.io.new_output(path).create() as out:
    pq.write_table(stored, out)
file = m.DataFile.from_args(
    content=m.DataFileContent.DATA, file_path=path, file_format=m.FileFormat.PARQUET, partition=Record("eu", 2024, 19905),
    record_count=len(stored), file_size_in_bytes=len(t.io.new_input(path)))
file.spec_id = t.spec().spec_id
with t.transaction() as transaction:
    transaction.set_properties({"schema.name-mapping.default": t.schema().name_mapping.model_dump_json()})
    with transaction.update_snapshot().fast_append() as append:
        append.append_data_file(file)
table("users").update_schema().rename_column("uid", "id").commit()
