conditions:
  - points: { $exists: true }
    $code: REQUIRED
  - $expr: { $lte: [$points, $_state.points] }
    $location: points
    $code: TOO_MANY
