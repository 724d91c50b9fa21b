# Someone tests a card with small payments, and the holder says that they are not theirs.
- send: { topic: cards, key: c1, value: { phone: "+32 470 00 00 01", limit: 300 }, timestamp: 2026-01-01T12:00:00Z }
- send: { topic: payments, key: c1, value: { card: c1, amount: 1, paidAt: 2026-01-01T12:00:00Z } }
- send: { topic: payments, key: c1, value: { card: c1, amount: 1, paidAt: 2026-01-01T12:00:00Z } }
- send: { topic: payments, key: c1, value: { card: c1, amount: 1, paidAt: 2026-01-01T12:00:00Z } }
- send: { topic: payments, key: c1, value: { card: c1, amount: 1, paidAt: 2026-01-01T12:00:00Z } }
- send: { topic: payments, key: c1, value: { card: c1, amount: 1, paidAt: 2026-01-01T12:00:00Z } }
- advance: 6m
- expect: { topic: questions, key: c1, value: { spending: { payments: 5, total: 5 } } }
- send: { topic: answers, key: c1, value: { card: c1, wasMe: false } }
- expect: { topic: blocked-cards, key: c1, value: { reason: denied } }
- advance: 1h
- expect: { topic: blocked-cards, nothing: true }

# Nobody can be asked about a card that is not in the table.
- send: { topic: payments, key: c2, value: { card: c2, amount: 501, paidAt: 2026-01-01T13:06:00Z } }
- advance: 6m
- expect: { topic: blocked-cards, key: c2, value: { reason: unreachable } }
