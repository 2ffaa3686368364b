"""The operators, kinds, commands and charts that are installed, found by entry point and loaded when first used.

A plug-in declares its entry points in its package's metadata. A built-in family declares them in the same format, in
the file entry_points.txt of its own folder.
"""

import sys
from collections.abc import Mapping, Sequence
from functools import cache
from importlib import import_module
from operator import attrgetter
from pathlib import Path
from typing import Any

from xdmsql.errors import RunError


@cache
def _entry_points() -> Mapping[str, Mapping[str, Sequence[str]]]:
    """Read the files directly, since importing importlib.metadata would make `--help` a third slower."""
    built_in = sorted(Path(__file__).parent.glob("operators/*/entry_points.txt"))
    installed = [file for folder in sys.path for file in Path(folder).glob("*-info/entry_points.txt")]
    groups: dict[str, dict[str, list[str]]] = {}
    for file in (*built_in, *installed):
        group = ""
        for line in map(str.strip, file.read_text(encoding="utf-8").splitlines()):
            if line.startswith("["):
                group = line.strip("[]")
            elif group.startswith("xdmsql.") and line and not line.startswith(("#", ";")):
                name, _, target = map(str.strip, line.partition("="))
                groups.setdefault(group, {}).setdefault(name, []).append(target)
    return groups


def registered_names(group: str) -> list[str]:
    """List the names in a group such as "operators", without importing anything."""
    return sorted(_entry_points().get(f"xdmsql.{group}", ()))


def load(group: str, name: str) -> Any:
    """Import what is registered under a name, or return None. A built-in one goes before a plug-in's."""
    targets = _targets(group, name)
    return _imported(name, targets[0]) if targets else None


def load_all(group: str, name: str) -> list[Any]:
    """Import all that families and plug-ins have registered under one name."""
    return [_imported(name, target) for target in dict.fromkeys(_targets(group, name))]


def _targets(group: str, name: str) -> Sequence[str]:
    return _entry_points().get(f"xdmsql.{group}", {}).get(name, ())


def _imported(name: str, target: str) -> Any:
    module, _, attribute = target.partition(":")
    try:
        return attrgetter(attribute)(import_module(module))
    except (ImportError, AttributeError) as error:
        raise RunError(f"The plug-in for {name} ({target}) does not load: {error}. Reinstall it.") from error
