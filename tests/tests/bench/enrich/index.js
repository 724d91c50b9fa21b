import { stream } from "weir-guest";

export default stream((order, cx) => {
  if (order.status === "cancelled") return;
  order.total = order.price * order.quantity;
  order.band = order.total > 100 ? "large" : "small";
  cx.emit(order);
});
