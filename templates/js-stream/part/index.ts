import { stream } from "weir-guest";

interface Order {
  price: number;
  quantity: number;
}

export default stream<Order, { vat: number }>((order, cx) => {
  const net = order.price * order.quantity;
  cx.count("items", order.quantity);
  cx.emit({ ...order, total: net + net * cx.settings.vat });
});
