application: stock
version: "1.0"
title: Keeps each product's stock
traceContext: [w3c, corr, new]
traceDetail: full
parts:
  - type: aggregate
    name: product
    aggregateType: shop-product
    component: reserve.wasm
    commands:
      reserve: {}
      restock: { reducer: ".command.quantity as $more | .state | .available += $more" }
    metrics:
      items: { type: counter, from: in, value: $quantity, labels: { command: $_command, product: $_id } }

  - type: stream
    name: low
    fromStream: shop-product-aggregate
    toTopic: low-stock
    jq: select(.available < 10)
