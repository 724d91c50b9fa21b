application: customers
version: "1.0"
title: Keeps a table of Debezium's changes, and joins orders to it
topics:
  # Each record names its own schema, so these two files serve only `weir test`.
  shop.public.customers: { format: avro, schema: envelope.avsc, keyFormat: avro, keySchema: key.avsc }
parts:
  # Each customer's latest event. A deletion has no `after`, and so removes the row that its key wrote.
  - { type: table, name: customers, fromTopic: shop.public.customers, on: $after.id }

  - type: join
    name: known
    kind: left
    left: { fromTopic: orders, on: $customerId }
    right: { table: customers }

  - type: stream
    name: joined
    fromStream: known
    toTopic: customer-orders
    jq: ".left + {customer: .right.after}"

  # The rows as a topic, for other programs. Each keeps Debezium's key, so the tombstone after a deletion removes it.
  - type: stream
    name: rows
    fromTopic: shop.public.customers
    toTopic: customers
    jq: if .op == "t" then error("the table was truncated") else .after // empty end
