application: loyalty
version: "1.0"
parameters:
  GOLD: 1000
parts:
  - parts/earn.yaml
  - type: aggregate
    name: card
    aggregateType: loyalty-card
    commands:
      earn:
        reducer: reducers/earn.jslt
      spend:
        validator: validators/spend.yaml
        reducer:
          - $set: { state.points: { $subtract: [$state.points, $command.points] } }
          - $replaceWith: $state
  - type: stream
    name: gold
    fromStream: loyalty-card-aggregate
    toTopic: gold-cards
    pipeline:
      - $match: { points: { $gte: "${GOLD}" } }
      - $deduplicate: { expression: $_id, collection: gold-cards }
      - $project: { points: 1, _corr: 1 }
