"""Numbers and times mean the same however they are typed, in CSV and in XML."""

from datetime import UTC, datetime

import pytest

SPELLINGS = [
    (["$1,200.50", "($30.00)", "-$4", "$7"], [1200.5, -30, -4, 7]),
    (["1.200,50 €", "-30,00 €", "4,5 €", "7 €"], [1200.5, -30, 4.5, 7]),
    (["1,200.50", "(30.00)", "4", "1,000,000"], [1200.5, -30, 4, 1e6]),
    (["12.5%", "-3 %", "(4%)", "100%"], [0.125, -0.03, -0.04, 1]),
    (["1,200", "950", "1e3", "48,000"], [1200, 950, 1000, 48000]),
    (["USD 5", "USD 1,200", "USD -1.5", "USD 0"], [5, 1200, -1.5, 0]),
]


def column(db, write, cells, **options):
    text = "id,value\n" + "".join(f'{n},"{cell}"\n' for n, cell in enumerate(cells))
    return [row["value"] for row in db.load(write("typed.csv", text), force=True, **options)]


@pytest.mark.parametrize(("cells", "numbers"), SPELLINGS)
def test_amounts(module_db, write, cells, numbers):
    assert list(map(float, column(module_db, write, cells, decimal="," if "€" in cells[0] else "."))) == numbers
    item = module_db.load(write("typed.xml", "<r>" + "".join(f'<o v="{cell}"/>' for cell in cells) + "</r>"))
    assert item.xpath("sum(o/@v)") == pytest.approx(sum(numbers))
    assert item.xpath(f"count(o[@v >= '{cells[0]}'])") == sum(number >= numbers[0] for number in numbers)


@pytest.mark.parametrize(
    "cells",
    [
        ["NA", "DE"],
        ["01067", "80331"],
        ["(212)", "(415)"],
        ["6e1", "6e2"],
        ["12E3", "7"],
        ["$5", "€5"],
        ["5%", "7"],
        [*"0" * 20, "7", *"0" * 99, "5%"],
    ],
)
def test_codes_and_mixtures_stay_text(module_db, write, cells):
    assert column(module_db, write, cells) == cells


def test_whole_numbers_are_integers(module_db, write):
    assert list(map(repr, column(module_db, write, ["1.0", "-", "20.00", "#DIV/0!"]))) == ["1", "None", "20", "None"]


def test_missing_marks(module_db, write):
    assert column(module_db, write, ["-999", "4", "k.A."], missing=[-999, "k.A."]) == [None, 4, None]
    item = module_db.load(write("gaps.xml", '<r><o a="-999" b="1"><c>-999</c><c>-9990</c></o></r>'), missing="-999")
    assert item.xpath("o/@* | o/c/text()") == ["1", "-9990"]


def test_times_with_an_offset(module_db, write):
    iso = ["2025-03-01 08:00:00 +0100", "2025-03-01T07:00:00Z", "2025-03-01 07:00:00 UTC"]
    mail = ["Sat, 01 Mar 2025 02:00:00 -0500", "1 Mar 2025 07:00:00 GMT"]
    for cells in (iso, mail):
        assert set(column(module_db, write, cells)) == {datetime(2025, 3, 1, 7, tzinfo=UTC)}
    item = module_db.load(write("times.xml", "<r>" + "".join(f"<t>{cell}</t>" for cell in iso + mail) + "</r>"))
    assert item.xpath("count(t[. = '2025-03-01T07:00Z'])") == 5


def test_the_same_numbers_give_the_same_tree(module_db, write):
    def tree(name, spell):
        rows = [(spell(700 * n), "yes" if n > 11 else "no") for n in range(30) for _ in range(2)]
        text = "amount,big\n" + "".join(f'"{amount}",{big}\n' for amount, big in rows)
        if name.endswith("xml"):
            text = "<r>" + "".join(f'<o amount="{amount}" big="{big}"/>' for amount, big in rows) + "</r>"
        return module_db.mine_tree(write(name, text), class_="big").text()

    assert tree("plain.csv", str) == tree("money.csv", "${:,.2f}".format) == tree("cash.xml", "${:,}".format)
