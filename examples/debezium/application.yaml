application: customers
version: "1.0"
title: Keeps a table of Debezium's changes, and joins orders to it
topics:
  # Each record names its own schema, so these two files serve only `weir test`.
  shop.public.customers: { format: avro, schema: envelope.avsc, keyFormat: avro, keySchema: key.avsc }
parts:
  # The table as a topic. A row keeps Debezium's key, so the tombstone that follows a deletion removes it.
  - type: stream
    name: rows
    fromTopic: shop.public.customers
    toTopic: customers
    jq: .after // empty

  # Changes and orders both become commands for a customer, who takes them one at a time.
  - { type: stream, name: changes, fromTopic: shop.public.customers, toTopic: customer-command, jq: change.jq }
  - { type: stream, name: orders, fromTopic: orders, toTopic: customer-command, jq: order.jq }

  # The table as state. `put` and `delete` are built in.
  - type: aggregate
    name: table
    aggregateType: customer
    commands:
      order:
        reducer: |
          if .state.row then .state + {lastOrder: .command.order}
          else {_error: true, errors: ["there is no such customer"]} end

  - { type: stream, name: joined, fromStream: customer-reply, toTopic: customer-orders, jq: joined.jq }
