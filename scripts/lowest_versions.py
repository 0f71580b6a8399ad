"""Prints each dependency that users install, pinned to its declared lower bound."""

import tomllib
from pathlib import Path

if __name__ == "__main__":
    project = tomllib.loads((Path(__file__).parent.parent / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    extras = [line for name, lines in project["optional-dependencies"].items() if name != "dev" for line in lines]
    print(*(line.replace(">=", "==") for line in [*project["dependencies"], *extras]), sep="\n")
