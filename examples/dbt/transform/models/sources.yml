version: 2
sources:
  - name: app
    schema: raw
    tables:
      - name: orders
