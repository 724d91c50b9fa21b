application: orders
version: "1.0"
title: Prices orders, and asks for their stock
traceContext: [w3c, corr, new]
traceDetail: full
parts:
  - type: merge
    name: incoming
    fromTopics: [web-orders, till-orders]

  - type: stream
    name: priced
    fromStream: incoming
    component: price.wasm
    settings: { vat: 0.21 }
    routes: { empty: empty-orders }

  - type: join
    name: addressed
    left: { fromStream: priced, on: $customer }
    right: { fromTopic: customers, on: $_id }
    window: 1h
    metrics:
      revenue:
        type: counter
        from: out
        value: $left.total
        unit: EUR
        description: The value of the orders, with VAT
        labels: { country: $right.country }
      basket: { type: histogram, from: out, value: $left.total, unit: EUR, buckets: [10, 25, 50, 100, 250, 500] }

  - type: stream
    name: reservations
    fromStream: addressed
    toTopic: shop-product-command
    jq: |
      .left as $order
      | { _id: $order.product, _type: "shop-product", _command: "reserve", _corr: $order._corr, _jwt: $order._jwt,
          quantity: $order.quantity, city: .right.city }
