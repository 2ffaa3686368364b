import csv
import itertools
import shutil

import pytest

_numbers = itertools.count()


@pytest.fixture(scope="module")
def table(module_db, tmp_path_factory):
    """Loads rows, given as dictionaries, and tells the item's name."""

    def loaded(rows):
        path = tmp_path_factory.mktemp("rows") / f"rows{next(_numbers)}.csv"
        with path.open("w", newline="") as file:
            writer = csv.DictWriter(file, list(rows[0]))
            writer.writeheader()
            writer.writerows(rows)
        return module_db.load(path).name

    return loaded


@pytest.fixture
def pmml_evaluator(write):
    """Makes JPMML's evaluator from a PMML document."""
    jpmml = pytest.importorskip("jpmml_evaluator")
    if not shutil.which("java"):
        pytest.skip("needs Java")
    return lambda pmml: jpmml.make_evaluator(str(write("model.pmml", pmml)), backend="py4j")
