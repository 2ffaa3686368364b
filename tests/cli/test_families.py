"""Options read and fail in the same way in every family."""

import pytest

from xdmsql import InputError

CARS = 'make,"weight, kg",doors,kind\n' + "a,900,2,small\nb,1500,4,large\nc,950,2,small\nd,1600,5,large\n"


@pytest.fixture(scope="module")
def cars(module_db, tmp_path_factory):
    (path := tmp_path_factory.mktemp("cars") / "cars.csv").write_text(CARS)
    module_db.load(path)
    return module_db


@pytest.mark.parametrize(
    ("kind", "arguments"),
    [
        ("tree", {"class_": "kind"}),
        ("clusters", {}),
        ("atomsets", {"key": "cars", "count": 1}),
        ("itemsets", {"item": "@*", "count": 1}),
    ],
)
def test_commas_part_fields_and_none_is_no_argument(cars, kind, arguments):
    def statement(**more):
        return cars.statement(kind, "cars", **arguments, **more).xml

    assert statement(ignore="make, doors") == statement(ignore=["make", "doors"]) != statement(ignore="make")
    assert statement(ignore=None, name=None) == statement()


def test_a_comma_in_a_name_or_in_xpath_stays(cars):
    for item, value in (("Weight, kg", "900"), ("concat(@make,@doors)", "a2")):
        assert [value] in [row["items"] for row in cars.mine_itemsets("cars", item=item, count=1)]


@pytest.mark.parametrize(
    ("kind", "arguments", "message"),
    [
        ("subtrees", {"suport": 0.5}, "--suport does not apply to subtrees. Did you mean --support?"),
        ("subtrees", {"key": "cars"}, "--key does not apply to subtrees."),
        ("atomsets", {"count": 1}, "--key is needed for atomsets."),
        ("select", {}, "--name is needed for select."),
    ],
)
def test_a_wrong_argument_is_named_as_its_option(cars, kind, arguments, message):
    with pytest.raises(InputError) as refusal:
        cars.statement(kind, "cars", **arguments)
    assert str(refusal.value) == message
