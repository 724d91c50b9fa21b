"""Tests of the check of module docs and circular imports."""

import tempfile
import unittest
from pathlib import Path

import imports


def problems(files: dict[str, str]) -> list[str]:
    """The problems of a crate with these files, each of which gets a module doc unless it starts with `!`."""
    with tempfile.TemporaryDirectory() as folder:
        for name, code in files.items():
            file = Path(folder, name)
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(code[1:] if code.startswith("!") else f"//! A module.\n{code}\n")
        return [problem.replace(folder + "/", "") for problem in imports.find_problems(Path(folder))]


class Imports(unittest.TestCase):
    def assert_circle(self, files: dict[str, str], *names: str) -> None:
        [problem] = problems({"lib.rs": "", **files})
        self.assertEqual(set(problem.split(": ")[1].split(" -> ")), set(names))

    def test_a_file_without_a_module_doc_is_named(self) -> None:
        self.assertEqual(
            problems({"lib.rs": "", "a.rs": "!struct A;"}),
            ["a.rs does not start with a `//!` that says what it is for"],
        )

    def test_two_files_that_use_each_other_are_a_circle(self) -> None:
        self.assert_circle({"a.rs": "use crate::b::B;", "b.rs": "use super::{a::{self, A}};"}, "a.rs", "b.rs")

    def test_a_longer_circle_is_found_through_paths_in_the_code(self) -> None:
        files = {
            "a.rs": "use crate::b;\nfn a() { b::b() }",
            "b.rs": "fn b() { super::c::c() }",
            "c.rs": "use crate::a::a;",
        }
        self.assert_circle(files, "a.rs", "b.rs", "c.rs")

    def test_a_re_export_is_followed_to_the_file_that_defines_the_name(self) -> None:
        files = {
            "m/mod.rs": "pub use a::A;\npub use b::B as Bee;",
            "m/a.rs": "use super::Bee;",
            "m/b.rs": "use super::A;",
        }
        self.assert_circle(files, "m/a.rs", "m/b.rs")

    def test_a_parent_that_uses_its_child_must_not_be_used_by_it(self) -> None:
        files = {"m/mod.rs": "pub use a::A;\npub struct M(A);", "m/a.rs": "use super::M;"}
        self.assert_circle(files, "m/mod.rs", "m/a.rs")

    def test_a_parent_that_only_re_exports_is_no_circle(self) -> None:
        files = {"lib.rs": "", "m/mod.rs": "pub use a::A;\nconst M: u8 = 1;", "m/a.rs": "use super::M;"}
        self.assertEqual(problems(files), [])

    def test_comments_strings_and_tests_import_nothing(self) -> None:
        b = '/// See [`crate::a::A`].\nconst B: &str = "use crate::a::A;";\n'
        b += "#[cfg(test)]\nmod tests {\n    use crate::a::A;\n}"
        self.assertEqual(problems({"lib.rs": "", "a.rs": "use crate::b::B;", "b.rs": b}), [])

    def test_a_group_of_imports_is_expanded(self) -> None:
        self.assertEqual(
            list(imports.expand("a::{\n    self,\n    b::{c, d as e},\n    f,\n}")),
            ["a", "a::b::c", "a::b::d as e", "a::f"],
        )
