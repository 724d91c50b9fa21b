(.price * .quantity) as $net
| .total = $net + $net * $settings.vat
