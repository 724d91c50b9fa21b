"""Shows that the check of dependencies can fail."""

import unittest

from dependencies import CRATES_IO, crates, faults, is_allowed, npm_packages, python_packages, unpinned


class Dependencies(unittest.TestCase):
    def test_an_expression_is_allowed_only_if_allowed_licences_meet_it(self) -> None:
        for allowed in ["MIT", "MIT/GPL-3.0", "GPL-3.0 AND ISC OR MIT", "(Apache-2.0 WITH LLVM-exception) AND ISC"]:
            self.assertTrue(is_allowed(allowed), allowed)
        for refused in ["", "GPL-3.0", "MIT AND GPL-3.0", "(MIT OR ISC) AND GPL-3.0", "MIT WITH x", "(MIT", "MIT)"]:
            self.assertFalse(is_allowed(refused), refused)

    def test_each_kind_of_package_is_refused_for_its_licence_and_for_its_source(self) -> None:
        def crate(name: str, licence: str | None, source: str | None) -> dict[str, str | None]:
            return {"id": name, "name": name, "version": "1", "license": licence, "source": source}

        def wheel(name: str, licence: str, is_direct: bool) -> dict[str, object]:
            metadata = {"name": name, "version": "1", "license_expression": licence}
            return {"metadata": metadata, "is_direct": is_direct, "download_info": {"url": "file:x"}}

        good = {"version": "1", "license": "MIT", "integrity": "sha512-x"}
        lock = {
            "node_modules/good": good,
            "node_modules/good/node_modules/gpl": good | {"license": "GPL-3.0"},
            "node_modules/git": good | {"resolved": "git+x"},
            "node_modules/weak": good | {"integrity": "sha1-x"},
        }
        metadata = [
            crate("own", None, None),
            crate("good", "MIT", CRATES_IO),
            crate("gpl", "GPL-3.0", CRATES_IO),
            crate("silent", None, CRATES_IO),
            crate("git", "MIT", "git+x"),
            crate("path", "MIT", None),
        ]
        wheels = [wheel("good", "MIT", False), wheel("gpl", "GPL-3.0", False), wheel("file", "MIT", True)]
        packages = [
            *crates({"packages": metadata, "workspace_members": ["own"]}),
            *npm_packages({"packages": lock}),
            *python_packages({"install": wheels}),
        ]
        refused = [fault.split()[1] for fault in faults(packages)]
        self.assertEqual(refused, ["gpl", "silent", "git", "path", "gpl", "git", "weak", "gpl", "file"])

    def test_a_requirement_must_be_a_name_and_a_version(self) -> None:
        others = ["b>=1", "--extra-index-url x", "c @ file:x"]
        self.assertEqual(unpinned("\n".join(["a-b==1.0  # why", "", *others])), others)
