#!/usr/bin/env python3
"""Write THIRD-PARTY-NOTICES from the licence files of the crates that a release links."""

import json
import re
import subprocess
import tomllib
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
LICENCE_FILE_NAME = re.compile(r"(?i)(licen[cs]e|copying|copyright|notice)")
APACHE_TERMS = re.compile(
    r"(?s)Apache License\s+Version 2\.0, January 2004.*?END OF TERMS AND CONDITIONS"
    r"(\s+APPENDIX:.*?limitations under the License\.)?"
)
PREAMBLE = """\
Notices for the crates that are compiled into the program. .ci/notices.py generates this file.
The source of each crate is at https://crates.io/crates/NAME. LICENSE-APACHE has the text of the
Apache License, Version 2.0, which is omitted below.
"""


def run_cargo(*arguments: str) -> str:
    return subprocess.check_output(
        ["cargo", *arguments, "--locked"], cwd=ROOT, text=True
    )


def list_linked_crates() -> set[tuple[str, str]]:
    """The name and version of each crate, on any target of the release."""
    targets = tomllib.loads((ROOT / "dist-workspace.toml").read_text())["dist"][
        "targets"
    ]
    options = [f"--target={target}" for target in targets]
    tree = run_cargo("tree", "--edges=normal,no-proc-macro", "--prefix=none", *options)
    return set(re.findall(r"(?m)^(\S+) v(\S+)", tree))


def read_notices(directory: Path) -> list[str]:
    """Includes the files one level down, where a crate keeps a bundled C library."""
    paths = sorted([*directory.glob("*"), *directory.glob("*/*")])
    files = [it for it in paths if it.is_file() and LICENCE_FILE_NAME.match(it.name)]
    texts = [it.read_text(errors="replace") for it in files if it.suffix != ".rs"]
    return [notice for text in texts if (notice := APACHE_TERMS.sub("", text).strip())]


def write_notices() -> None:
    linked_crates = list_linked_crates()
    packages = json.loads(run_cargo("metadata", "--format-version=1"))["packages"]
    licences: set[str] = set()
    texts: dict[str, str] = {}
    crate_names: defaultdict[str, set[str]] = defaultdict(set)
    for package in packages:
        if package["source"] and (package["name"], package["version"]) in linked_crates:
            licences.add(f"{package['name']}: {package['license']}")
            for notice in read_notices(Path(package["manifest_path"]).parent):
                key = " ".join(notice.split())
                texts.setdefault(key, notice)
                crate_names[key].add(package["name"])
    sections = [PREAMBLE, "\n".join(sorted(licences)) + "\n"]
    sections += [
        f"== {', '.join(sorted(crate_names[key]))} ==\n\n{texts[key]}\n"
        for key in texts
    ]
    (ROOT / "THIRD-PARTY-NOTICES").write_text("\n".join(sections))


if __name__ == "__main__":
    write_notices()
