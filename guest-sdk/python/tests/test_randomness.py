"""What a module's top level does with random numbers, on CPython and with no component."""

import random
import unittest
from typing import Any

from weir_guest._randomness import RandomnessGuard


def load(source: str, file: str = "/own/main.py") -> tuple[RandomnessGuard, dict[str, Any]]:
    """Runs `source` as a module's top level, and returns its guard and its variables."""
    guard = RandomnessGuard("/own")
    names: dict[str, Any] = {}
    code = compile(f"import datetime, os, random, secrets, time, uuid\n{source}", file, "exec")
    guard.watch_import(lambda: exec(code, names))
    return guard, names


def differs_between_starts(source: str) -> bool:
    guard, names = load(source)
    generator: random.Random = names["rng"]
    built = generator.getstate()
    drawn = set()
    for _ in range(2):
        generator.setstate(built)
        guard.reseed()
        drawn.add(generator.getrandbits(128))
    return len(drawn) == 2


class Seeds(unittest.TestCase):
    def test_a_generator_with_no_seed_of_its_own_gets_one_at_each_start(self) -> None:
        for source in [
            "rng = random.Random()",
            "rng = random.Random(1); rng.seed()",
            "rng = random.Random(time.time())",
            "rng = random.Random(datetime.datetime.now().timestamp())",
            "class Own(random.Random): pass\nrng = Own()",
            "rng = random.random.__self__",
        ]:
            self.assertTrue(differs_between_starts(source), source)

    def test_a_fixed_seed_stays(self) -> None:
        for source in [
            "rng = random.Random(0); first = rng.random()",
            "began = time.time()\nrng = random.Random(); rng.seed(42)",
            "import copy; rng = copy.deepcopy(random.Random(42))",
        ]:
            self.assertFalse(differs_between_starts(source), source)

    def test_a_number_that_the_author_draws_fails_the_build(self) -> None:
        for source in [
            "uuid.uuid4()",
            "secrets.token_hex()",
            "random.randint(1, 6)",
            "random.Random().random()",
            "random.Random(os.urandom(8))",
        ]:
            with self.assertRaisesRegex(RuntimeError, r"^main\.py:2 draws", msg=source):
                load(source)
            load(source, "/packages/library.py")
