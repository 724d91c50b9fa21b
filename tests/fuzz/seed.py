"""Writes the first inputs of the target `formats` to a folder: each record of the vectors, as bytes and as JSON."""

import json
import sys
from pathlib import Path

VECTORS = Path(__file__).resolve().parents[2] / "host/tests/vectors/formats.json"
RARE_FRAME = bytes(5)
RARE_BRANCHES = 14
RARE_OUTPUTS = [
    {"value": "2026-03-14T09:26:53.589+01:00"},
    {"value": {"tag": "7e0", "old": {"Rare": {"value": -1.5e3}}}},
    {"value": {"months": 1, "days": 2, "milliseconds": 3}},
]


def inputs() -> list[tuple[bytes, bytes]]:
    """Gives each input's header, which may be empty, and its value."""
    found = [(b"", RARE_FRAME + bytes([2 * branch, 0, 0])) for branch in range(RARE_BRANCHES)]
    found += [(RARE_FRAME, json.dumps(output).encode()) for output in RARE_OUTPUTS]
    for record in json.loads(VECTORS.read_text(encoding="utf-8"))["records"]:
        for side in ("key", "value"):
            part = record[side]
            if not part or part["format"] not in ("avro", "protobuf"):
                continue
            headers = {header["name"]: header["hex"] for header in record.get("headers", [])}
            header = bytes.fromhex(headers.get(f"__{side}_schema_id", ""))
            value = bytes.fromhex(part["hex"])
            # As a header, a framed value gives its frame to the JSON that follows.
            found += [
                (header, value),
                (header or value[:16], json.dumps(part.get("protoJson", part["datum"])).encode()),
            ]
    return found


for number, (header, value) in enumerate(inputs()):
    (Path(sys.argv[1]) / f"seed-{number}").write_bytes(bytes([len(header)]) + header + value)
