import { Reject, reducer } from "weir-guest";

export default reducer<{ amount: number }, { balance?: number }>((command, account) => {
  const balance = (account.balance ?? 0) + command.amount;
  if (balance < 0) throw new Reject([{ location: "/amount", code: "OVERDRAWN" }]);
  return { ...account, balance };
});
