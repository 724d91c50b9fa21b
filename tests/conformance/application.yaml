# Runs with each language's `steps` and `account` beside it. All must do the same.
application: app
version: "1"
parts:
  - { type: table, name: t, fromTopic: "rows-${ENV}" }
  - type: stream
    name: s
    fromTopic: in-${ENV}
    toTopic: out-${ENV}
    routes: { aside: "aside-${ENV}" }
    component: steps.wasm
    stateful: true
    tables: [t]
    tombstones: deliver
    settings: { rate: 1.50, name: "é" }
    metrics:
      paid: { type: counter, labels: [why] }
      sizes: { type: histogram, buckets: [1, 10] }
  - type: aggregate
    name: a
    aggregateType: t
    component: account.wasm
    commands: { book: {} }
    metrics:
      bookings: { type: counter }
