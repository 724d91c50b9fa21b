import { Reject, reducer } from "weir-guest";

export default reducer(({ amount, note }, account, cx) => {
  cx.count("reduced");
  cx.record("bookings", 1);
  if (amount === null) throw new Error("told to fail");
  if (amount === 0) return undefined;
  const balance = (account.balance ?? 0) + amount;
  if (balance < 0) throw new Reject([{ code: "OVERDRAWN" }]);
  return { ...account, balance, note: note ?? account.note };
});
