# Loads an application's orders into a warehouse, and then builds the dbt project in transform/.
# It needs dbt with its Postgres adapter. Copy example.env to dev.env, fill it in, and run:
#
#   runner run --env-file dev.env
endpoints:
  app:
    use: builtin:source-postgres
    config: {url: "${APP_URL}"}
  warehouse:
    use: builtin:destination-postgres
    config:
      host: ${WAREHOUSE_HOST}
      port: ${WAREHOUSE_PORT:-5432}
      user: ${WAREHOUSE_USER}
      password: ${WAREHOUSE_PASSWORD}
      database: ${WAREHOUSE_DB}

connections:
  orders:
    source: app
    dest: warehouse
    streams:
      public.orders: {namespace: raw, cursor: updated_at}
    on_schema_change: stop               # so that no model meets a column that it does not expect
    hooks:
      - run: dbt build --profiles-dir .
        dir: transform
        timeout: 30m
