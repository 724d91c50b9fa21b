- $match: { status: { $ne: cancelled } }
- $addFields:
    total: { $multiply: [$price, $quantity] }
    band: { $cond: [{ $gt: [{ $multiply: [$price, $quantity] }, 100] }, large, small] }
