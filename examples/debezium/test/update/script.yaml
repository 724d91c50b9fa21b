- send:
    topic: shop.public.customers
    key: '{"id":1}'
    value:
      before: null
      after: { id: 1, name: "Corner Bakery", city: "Ghent", credit: 500.00 }
      source:
        { version: "2.5.4.Final", connector: "postgresql", name: "shop", ts_ms: 1798617600000, snapshot: "last",
          db: "shop", schema: "public", table: "customers", txId: 750, lsn: 24023128 }
      op: "r"
      ts_ms: 1798617600120
- send: { topic: orders, value: { _id: "o1", customerId: 1 } }
- send:
    topic: shop.public.customers
    key: '{"id":1}'
    value:
      before: null
      after: { id: 1, name: "Corner Bakery", city: "Leuven", credit: 500.00 }
      source:
        { version: "2.5.4.Final", connector: "postgresql", name: "shop", ts_ms: 1798617720000, snapshot: "false",
          db: "shop", schema: "public", table: "customers", txId: 752, lsn: 24023752 }
      op: "u"
      ts_ms: 1798617720120
- send: { topic: orders, value: { _id: "o2", customerId: 1 } }
