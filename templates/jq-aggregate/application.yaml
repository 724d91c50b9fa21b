application: my-application
version: "1.0"
parts:
  - type: aggregate
    name: account
    aggregateType: my-application-account
    commands:
      book: { reducer: part.jq }
