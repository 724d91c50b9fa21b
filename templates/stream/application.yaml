application: my-application
version: "1.0"
parts:
  - type: stream
    name: priced
    fromTopic: orders
    toTopic: priced-orders
    component: part.wasm
    settings: { vat: 0.21 }
