"""What the built wheel tells an installer, and the licences that it carries."""

import email
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from packaging.requirements import Requirement


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """The files of its dist-info folder, by name."""
    folder = tmp_path_factory.mktemp("wheel")
    build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", folder]
    subprocess.run(build, cwd=Path(__file__).parents[2], check=True, capture_output=True)
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as archive:
        return {Path(name).name: archive.read(name).decode() for name in archive.namelist() if ".dist-info/" in name}


def test_the_weights_come_with_the_text_of_their_licence(wheel):
    """The Apache License asks for a copy, and a link is not one."""
    text = " ".join(wheel["LICENSE-APACHE"].split())
    assert text.startswith("Apache License Version 2.0, January 2004")
    assert "END OF TERMS AND CONDITIONS" in text
    assert "LICENSE-APACHE" in wheel["NOTICE"]
    assert email.message_from_string(wheel["METADATA"])["License-Expression"] == "MIT AND Apache-2.0"


@pytest.mark.parametrize(
    ("name", "broken"),
    [
        ("langchain", "1.2.10"),  # It holds LangGraph at 1.0, with which `langchain.agents` cannot be imported.
        ("typer", "0.18.0"),
        ("chromadb", "1.5.1"),
        ("transformers", "4.56.0"),  # Its layers return tuples, on which the multilingual reader crashes.
        ("pystemmer", "2.2.0"),  # It has no wheel for Python 3.11, and its source does not build.
    ],
)
def test_a_release_that_is_known_to_fail_cannot_be_installed(wheel, name, broken):
    required = map(Requirement, email.message_from_string(wheel["METADATA"]).get_all("Requires-Dist"))
    ranges = [requirement.specifier for requirement in required if requirement.name == name]
    assert ranges
    assert not any(broken in allowed for allowed in ranges)
