"""Every public method has an example in its docstring, which runs and gives what it shows."""

import doctest
import inspect
import shutil
from pathlib import Path

import pytest

import xdmsql

ROOT = Path(__file__).parents[2]
DOCUMENTED = [
    xdmsql.connect,
    xdmsql.check,
    *(
        method
        for owner in (xdmsql.Item, xdmsql.Database)
        for name, method in inspect.getmembers(owner, inspect.isfunction)
        if not name.startswith("_")
    ),
]


def run_examples(documented, names):
    examples = doctest.DocTestParser().get_examples(inspect.getdoc(documented) or "")
    assert examples, "It has no example."
    for example in examples:
        if example.want:
            assert repr(eval(example.source, names)) == example.want.strip()
        else:
            exec(example.source, names)


@pytest.fixture(scope="module")
def opening(module_dsn, tmp_path_factory):
    """The names that the example of `Database` makes, and that the others use."""
    folder, names = tmp_path_factory.mktemp("docstrings"), {}
    shutil.copytree(ROOT / "examples", folder / "examples")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setenv("XDMSQL_DSN", module_dsn())
        run_examples(xdmsql.Database, names)
        with names["db"]:
            yield names


@pytest.mark.parametrize("documented", DOCUMENTED, ids=lambda documented: documented.__qualname__)
def test_the_example_runs(documented, opening):
    run_examples(documented, dict(opening))
