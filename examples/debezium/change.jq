# A change event becomes a command for its customer.
# The key stays Debezium's, since a part that changes keys cannot pass tombstones on. The aggregate ignores them.
setkey($key)
| {
    _id: (.after // .before // error("a change with the op \(.op) has no row") | .id | tostring),
    _type: "customer",
    # Debezium stamps an event anew when it sends it again, so a repeated series is applied whole.
    _corr: "\(.source.lsn)-\(.ts_ms)",
    _jwt: {sub: "system"}
  }
  + if .op == "d" then {_command: "delete"} else {_command: "put", row: .after} end
