select(.status != "cancelled")
| .total = .price * .quantity
| .band = if .total > 100 then "large" else "small" end
