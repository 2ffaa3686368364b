"""Print pip requirements that pin each dependency to the lowest version that pyproject.toml allows."""

import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text("utf-8"))["project"]
for requirement in project["dependencies"]:
    if ">=" not in requirement:
        raise SystemExit(f"Give {requirement} a lower bound in pyproject.toml.")
    print(requirement.replace(">=", "==", 1))
