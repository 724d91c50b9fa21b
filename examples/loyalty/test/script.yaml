- send: { topic: orders, value: { _id: o1, _corr: "1", customer: ann, status: paid, total: 600.5 } }
- send: { topic: orders, value: { _id: o2, _corr: "2", customer: ann, status: open, total: 900 } }
- expect: { topic: gold-cards, nothing: true }

- send: { topic: orders, value: { _id: o3, _corr: "3", customer: ann, status: paid, total: 450 } }
- expect: { topic: gold-cards, key: ann, value: { points: 1050 } }

- send:
    topic: loyalty-card-command
    value: { _id: ann, _type: loyalty-card, _command: spend, _corr: "4", _jwt: { sub: ann }, points: 2000 }
- send:
    topic: loyalty-card-command
    value: { _id: ann, _type: loyalty-card, _command: spend, _corr: "5", _jwt: { sub: ann }, points: 20 }
- expect: { topic: loyalty-card-reply, value: { points: 600 } }
- expect: { topic: loyalty-card-reply, value: { points: 1050 } }
- expect: { topic: loyalty-card-reply, value: { _error: true, errors: [{ location: /points, code: TOO_MANY }] } }
- expect: { topic: loyalty-card-reply, value: { points: 1030 } }
- expect: { topic: gold-cards, nothing: true }
