"""The operators, kinds, commands and charts that are installed, found by entry point and loaded when first used.

A plug-in declares its entry points in its package's metadata. A built-in family declares them in the same format, in
the file entry_points.txt of its own folder.
"""

import sys
from collections.abc import Mapping, Sequence
from configparser import ConfigParser
from functools import cache
from glob import escape, glob
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from xdmsql.errors import RunError


@cache
def _entry_points() -> Mapping[str, Mapping[str, Sequence[str]]]:
    """Read the files directly, since importing importlib.metadata would make `--help` a third slower."""
    built_in = sorted(Path(__file__).parent.glob("operators/*/entry_points.txt"))
    installed = [Path(file) for folder in sys.path for file in glob(f"{escape(folder or '.')}/*-info/entry_points.txt")]  # noqa: PTH207
    groups: dict[str, dict[str, list[str]]] = {}
    for text in (file.read_text(encoding="utf-8") for file in (*built_in, *installed)):
        if "[xdmsql." in text:
            sections = ConfigParser(delimiters=["="], interpolation=None)
            sections.optionxform = str  # type: ignore[assignment, method-assign]
            sections.read_string(text)
            for group in sections.sections():
                for name, target in sections.items(group):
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
    try:
        return resolve_name(target)
    except (ImportError, AttributeError) as error:
        raise RunError(f"The plug-in for {name} ({target}) does not load: {error}. Reinstall it.") from error
