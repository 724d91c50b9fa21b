counts:
  priced.in: 1
  priced.items: 2
  priced.out: 1
traces: [priced.in, priced.out]
metrics:
  - { name: revenue, labels: { country: NL }, value: 121 }
