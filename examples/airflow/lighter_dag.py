"""Runs the connections of ../postgres-to-postgres each hour, in Airflow 3.

Put `runner` on the workers' PATH, and lighter.yaml and prod.env in PROJECT.
A worker needs no disk that lasts: the checkpoints are in the warehouse.
"""

from datetime import datetime, timedelta, timezone

from airflow.providers.standard.operators.bash import BashOperator
from airflow.sdk import DAG

PROJECT = "/opt/airflow/lighter"


def load(connection: str) -> BashOperator:
    return BashOperator(
        task_id=connection,
        bash_command='exec runner run "$CONNECTION" --env-file prod.env',
        cwd=PROJECT,
        env={"CONNECTION": connection},
        append_env=True,
        execution_timeout=timedelta(hours=1),
    )


with DAG(
    dag_id="lighter",
    schedule="@hourly",
    start_date=datetime(2026, 1, 1, tzinfo=timezone.utc),
    # A run goes on from the last checkpoint, so one run makes up for all that were missed.
    catchup=False,
    max_active_runs=1,
):
    load("customers") >> load("orders")
