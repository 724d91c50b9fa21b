application: fraud
version: "1.0"
title: Asks a card's holder about unusual spending, and blocks the card unless they confirm it
traceContext: [w3c, new]
traceDetail: full
parts:
  - { type: table, name: cards, fromTopic: cards }

  # A terminal that was offline sends its payments afterwards, so they count by when they were made.
  - type: window
    name: spend
    fromTopic: payments
    time: $paidAt
    by: $card
    size: 5m
    grace: 30s
    compute: { payments: count, total: { sum: $amount } }
    lateTopic: late-payments

  # Many payments in a row are how a thief tests a card, however small they are.
  - type: stream
    name: unusual
    fromStream: spend
    tables: [cards]
    jq: |
      (lookup("cards"; ._id).limit // 500) as $limit
      | select(.value.total > $limit or .value.payments >= 5)
      | { card: ._id, spending: (.value + { start, end }) }

  - { type: stream, name: answers, fromTopic: answers, jq: "{ card, wasMe }" }
  - { type: merge, name: events, fromStreams: [unusual, answers] }

  - type: stream
    name: cases
    fromStream: events
    keyBy: $card
    stateful: true
    tables: [cards]
    component: cases.wasm
    settings: { minutesToAnswer: 10 }
    toTopic: blocked-cards
    routes: { question: questions }
    metrics:
      closed: { type: counter, labels: [outcome], description: Cases that were closed }
