((.state.balance // 0) + .command.amount) as $balance
| if $balance < 0
  then { _error: true, errors: [{ location: "/amount", code: "OVERDRAWN" }] }
  else .state | .balance = $balance
  end
