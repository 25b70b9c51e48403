# Keeps Iceberg tables in step with a MySQL database, by its binary log.
# `runner run` catches up and ends, and `runner run --follow` stays attached.
#
#   SHOP_URL     mysql://user:password@host/shop
#   CATALOG_URL  https://polaris.example.com/api/catalog
#   WAREHOUSE    the catalog's name for the warehouse
#   LAKE_TOKEN   a token for the catalog
#
# The bucket's credentials come from the catalog, or else from the environment.
endpoints:
  shop:
    use: builtin:source-mysql
    config: {url: "${SHOP_URL}", replication: cdc}
  lake:
    use: builtin:destination-iceberg
    config:
      catalog_url: "${CATALOG_URL}"
      warehouse: "${WAREHOUSE}"
      token: "${LAKE_TOKEN}"
      namespace: shop
      partition_by: {orders: month(created_at)}

connections:
  shop-to-lake:
    source: shop
    dest: lake
    streams:
      customers: {select: ["-password"]}
      orders: {}
