# The reply to an order is the refused command, or else the customer's state. Replies to changes are dropped.
if ._error then select(._command == "order") | .order + {customer: null}
else select(.lastOrder and (._deleted | not)) | .lastOrder + {customer: .row}
end
