counts:
  account.command.book: 2
  account.event.book: 1
  account.invalid-command.book: 1
metrics:
  - { name: balances, count: 1, sum: 10, buckets: [1, 0, 0, 0] }
