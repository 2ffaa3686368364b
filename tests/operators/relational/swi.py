"""Runs a model's printed program in SWI-Prolog, on the rows of an item."""

import json
import re
import shutil
import subprocess
import tempfile
from datetime import date
from decimal import Decimal
from pathlib import Path

import pytest


def term(value):
    if value is None:
        return "[]"
    if isinstance(value, list):
        return f"[{', '.join(map(term, value))}]"
    if isinstance(value, dict):
        value = json.dumps(value)
    if isinstance(value, int | float | Decimal) and not isinstance(value, bool):
        return str(value)
    text = value.isoformat().removesuffix("T00:00:00") if isinstance(value, date) else str(value)
    text = text.lower() if isinstance(value, bool) else text
    return "'" + "".join(c if c.isascii() and c.isalnum() else f"\\x{ord(c):x}\\" for c in text) + "'"


def predictions(db, model, item, keys):
    """For each key, which is a value or a tuple of them. A number comes as a float."""
    if not shutil.which("swipl"):
        pytest.skip("needs SWI-Prolog")
    program, source = db.export(model, format="prolog"), db[item]
    tables = [table for table in source.tables if table] or [None]
    facts = (
        f"{term(table or item)}({', '.join(map(term, row.values()))})."
        for table in tables
        if re.search(rf":- dynamic \('?{re.escape(table or item)}'?\)", program)
        for row in source.rows(table=table)
    )
    calls = ", ".join(f"[{', '.join(map(term, key if isinstance(key, tuple) else [key]))}]" for key in keys)
    main = f"""
        :- use_module(library(http/json)).
        answer(Key, Text) :- append(Key, [P], All), Goal =.. [predicted | All], findall(P, Goal, [One]),
                             (number(One) -> Text is float(One) ; atom_string(One, Text)).
        main :- maplist(answer, [{calls}], Answers), json_write(current_output, Answers).
        """
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.pl"
        path.write_text("\n".join([program, *facts, main]))
        done = subprocess.run(
            ["swipl", "-q", "-g", "main", "-t", "halt", path], capture_output=True, text=True, timeout=60
        )
    assert (done.returncode, done.stderr) == (0, "")
    return dict(zip(keys, json.loads(done.stdout), strict=True))
