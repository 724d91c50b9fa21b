- send:
    topic: shop.public.customers
    key: '{"id":2}'
    value:
      before: null
      after: { id: 2, name: "Harbour Cafe", city: "Ostend", credit: 120.50 }
      source:
        { version: "2.5.4.Final", connector: "postgresql", name: "shop", ts_ms: 1798617660000, snapshot: "false",
          db: "shop", schema: "public", table: "customers", txId: 751, lsn: 24023440 }
      op: "c"
      ts_ms: 1798617660120
- send: { topic: orders, value: { _id: "o1", customerId: 2 } }
- send:
    topic: shop.public.customers
    key: '{"id":2}'
    value:
      before: { id: 2, name: "", city: null, credit: null }
      after: null
      source:
        { version: "2.5.4.Final", connector: "postgresql", name: "shop", ts_ms: 1798617780000, snapshot: "false",
          db: "shop", schema: "public", table: "customers", txId: 753, lsn: 24024064 }
      op: "d"
      ts_ms: 1798617780120
- send: { topic: shop.public.customers, key: '{"id":2}', value: null }
- send: { topic: orders, value: { _id: "o2", customerId: 2 } }
- send:
    topic: shop.public.customers
    key: '{"id":2}'
    value:
      before: null
      after: { id: 2, name: "Harbour Cafe", city: "Ostend", credit: 120.50 }
      source:
        { version: "2.5.4.Final", connector: "postgresql", name: "shop", ts_ms: 1798617840000, snapshot: "false",
          db: "shop", schema: "public", table: "customers", txId: 754, lsn: 24024376 }
      op: "c"
      ts_ms: 1798617840120
- send: { topic: orders, value: { _id: "o3", customerId: 2 } }
