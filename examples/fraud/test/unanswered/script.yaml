# Two payments pass the card's limit together, and the holder does not answer.
- send: { topic: cards, key: c1, value: { phone: "+32 470 00 00 01", limit: 300 }, timestamp: 2026-01-01T12:00:00Z }
- send: { topic: payments, key: c1, value: { card: c1, amount: 199.99, paidAt: 2026-01-01T12:00:00Z } }
- advance: 2m
- send: { topic: payments, key: c1, value: { card: c1, amount: 150.01, paidAt: 2026-01-01T12:02:00Z } }
- expect: { topic: questions, nothing: true }

# The window closes though no other payment comes.
- advance: 4m
- expect: { topic: questions, key: c1, value: { phone: "+32 470 00 00 01", spending: { payments: 2, total: 350 } } }

# More spending neither asks again nor puts off the deadline.
- send: { topic: payments, key: c1, value: { card: c1, amount: 900, paidAt: 2026-01-01T12:06:00Z } }
- advance: 9m
- expect: { topic: questions, nothing: true }
- expect: { topic: blocked-cards, nothing: true }
- advance: 1m
- expect: { topic: blocked-cards, key: c1, value: { reason: unanswered, spending: { total: 350 } } }
