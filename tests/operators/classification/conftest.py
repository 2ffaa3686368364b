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


@pytest.fixture(scope="session")
def java():
    """JPMML's link to a Java process, which would else outlive the tests."""
    backend = pytest.importorskip("jpmml_evaluator.py4j").Py4JBackend
    if not shutil.which("java"):
        pytest.skip("needs Java")
    yield backend()
    backend.destroyGateway()


@pytest.fixture
def pmml_evaluator(java, write):
    """Makes JPMML's evaluator from a PMML document."""
    from jpmml_evaluator import make_evaluator

    return lambda pmml: make_evaluator(str(write("model.pmml", pmml)), backend=java)
