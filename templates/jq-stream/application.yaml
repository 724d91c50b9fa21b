application: my-application
version: "1.0"
parts:
  - type: stream
    name: priced
    fromTopic: orders
    toTopic: priced-orders
    jq: part.jq
    settings: { vat: 0.21 }
