# A paid order earns its customer a point for each whole euro.
type: stream
name: earn
fromTopic: orders
toTopic: loyalty-card-command${-:ENV}
pipeline:
  - $match: { status: paid }
  - $replaceWith:
      _id: $customer
      _type: loyalty-card
      _command: earn
      _corr: $_corr
      _jwt: { sub: system }
      points: { $floor: $total }
