"""The connections of ../postgres-to-postgres as Dagster assets, loaded each hour.

Put `runner` on the PATH, and lighter.yaml and prod.env beside this file. Then:

    dagster dev -f definitions.py
"""

import json
import subprocess
from pathlib import Path

import dagster as dg

PROJECT = Path(__file__).parent


def load(connection: str) -> dg.MaterializeResult:
    command = ["runner", "run", connection, "--env-file", "prod.env", "--json"]
    process = subprocess.run(command, cwd=PROJECT, stdout=subprocess.PIPE, text=True)
    document = json.loads(process.stdout)
    # A run gives a list of results, and a mistake in the file gives one object.
    result = document[0] if isinstance(document, list) else document
    if process.returncode != 0:
        error = result["error"]
        raise dg.Failure(description=error["message"], metadata={"hint": error.get("hint", "")})
    return dg.MaterializeResult(
        metadata={
            "records_committed": result["records_committed"],
            "schema_changes": dg.MetadataValue.json(result.get("schema_changes", [])),
        }
    )


@dg.asset
def customers() -> dg.MaterializeResult:
    return load("customers")


@dg.asset(deps=[customers])
def orders() -> dg.MaterializeResult:
    return load("orders")


hourly = dg.ScheduleDefinition(job=dg.define_asset_job("lighter"), cron_schedule="0 * * * *")

defs = dg.Definitions(assets=[customers, orders], schedules=[hourly])
