# An order becomes a command for its customer.
{
  _id: (.customerId | tostring),
  _type: "customer",
  _corr: (._corr // ._id | tostring),
  _jwt: {sub: "system"},
  _command: "order",
  order: .
}
