# Each window stays within the limit, and a payment that comes after its window has closed is set aside.
- send: { topic: cards, key: c1, value: { phone: "+32 470 00 00 01", limit: 300 }, timestamp: 2026-01-01T12:00:00Z }
- send: { topic: payments, key: c1, value: { card: c1, amount: 300, paidAt: 2026-01-01T12:00:00Z } }
- advance: 6m
- send: { topic: payments, key: c1, value: { card: c1, amount: 300, paidAt: 2026-01-01T12:06:00Z } }
- send: { topic: payments, key: c1, value: { card: c1, amount: 20, paidAt: 2026-01-01T12:01:00Z } }
- expect: { topic: late-payments, key: c1, value: { amount: 20 } }
- advance: 1h
- expect: { topic: questions, nothing: true }
- expect: { topic: blocked-cards, nothing: true }
