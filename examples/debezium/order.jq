# An order becomes a command for its customer.
# With Debezium's key it shares a partition with that customer's changes, and so cannot overtake one.
setkey({id: .customerId})
| {
    _id: (.customerId | tostring),
    _type: "customer",
    _corr: (._corr // ._id | tostring),
    _jwt: {sub: "system"},
    _command: "order",
    order: .
  }
