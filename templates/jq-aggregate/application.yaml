application: my-application
version: "1.0"
traceContext: [w3c, corr, new]
traceDetail: full
parts:
  - type: aggregate
    name: account
    aggregateType: my-application-account
    commands:
      book: { reducer: part.jq }
    metrics:
      balances: { type: histogram, from: out, value: $balance, buckets: [10, 100, 1000] }
