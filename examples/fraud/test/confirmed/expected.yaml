metrics: [{ name: closed, labels: { outcome: confirmed }, value: 1 }]
