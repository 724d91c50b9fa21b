"""Writes the first inputs of the target `pipelines` to a folder: each stage or script of the vectors."""

import json
import sys
from pathlib import Path
from typing import Any

VECTORS = Path(__file__).resolve().parents[1] / "vectors/pipelines"


def programs(case: dict[str, Any]) -> list[str]:
    """Gives what a case runs, each on one line."""
    if "script" in case:
        return [case["script"].replace("\n", " ")]
    stages = case.get("pipeline", [])
    if "expression" in case:
        stages = [{"$set": {"value": case["expression"]}}]
    stages += [{stage: case[name]} for name, stage in [("query", "$match"), ("validator", "$validate")] if name in case]
    return [json.dumps(stage) for stage in stages]


for file in VECTORS.glob("*.json"):
    for number, case in enumerate(json.loads(file.read_bytes())):
        message = json.dumps(case.get("input") or next(iter(case.get("inputs", [])), {}))
        for index, program in enumerate(programs(case)):
            Path(sys.argv[1], f"{file.stem}-{number}-{index}").write_text(f"{program}\n{message}", encoding="utf-8")
