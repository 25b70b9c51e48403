name: shop
profile: warehouse
models:
  shop:
    +materialized: table
