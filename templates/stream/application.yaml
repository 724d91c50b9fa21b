application: my-application
version: "1.0"
traceContext: [w3c, corr, new]
traceDetail: full
parts:
  - type: stream
    name: priced
    fromTopic: orders
    toTopic: priced-orders
    component: part.wasm
    settings: { vat: 0.21 }
    metrics:
      revenue: { type: counter, from: out, value: $total, labels: { country: $country } }
