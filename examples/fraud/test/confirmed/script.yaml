# The holder confirms a large payment, which cancels the deadline.
- send: { topic: cards, key: c1, value: { phone: "+32 470 00 00 01", limit: 300 }, timestamp: 2026-01-01T12:00:00Z }
- send: { topic: payments, key: c1, value: { card: c1, amount: 1200, paidAt: 2026-01-01T12:00:00Z } }
- advance: 6m
- expect: { topic: questions, key: c1, value: { spending: { total: 1200 } } }
- send: { topic: answers, key: c1, value: { card: c1, wasMe: true } }
- advance: 1h
- expect: { topic: blocked-cards, nothing: true }
