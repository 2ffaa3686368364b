"""Measures, significance, redundancy and TOP as users ask for them, and beside R's arules."""

import csv
import io
import math
import shutil
import subprocess
from pathlib import Path

import pytest

from xdmsql.compile.measures import MEASURES
from xdmsql.errors import InputError

SALES = Path(__file__).parents[3] / "examples/sales.csv"
BASKETS = {"group": "invoice", "item": "product", "count": 1, "confidence": 0}
OF_ARULES = [name for name in MEASURES if name != "zhangs_metric"]
ARULES = """
    suppressMessages(library(arules)); data(Groceries)
    rules <- apriori(Groceries, list(support = 19.5 / 9835, confidence = 0.2999999, minlen = 2),
                     control = list(verbose = FALSE))
    side <- function(items) sapply(LIST(items), function(x) paste(sort(trimws(x), method = "radix"), collapse = "|"))
    names <- commandArgs(TRUE)
    found <- setNames(interestMeasure(rules, gsub("_", "", names), Groceries, reuse = FALSE), names)
    found[c("body", "head", "redundant")] <- list(side(lhs(rules)), side(rhs(rules)), FALSE)
    quality(rules)$confidence <- quality(rules)$count / round(found$coverage * 9835)
    found$redundant <- is.redundant(rules)
    for (adjust in c("bonferroni", "holm", "fdr"))
        found[adjust] <- is.significant(rules, Groceries, alpha = 1e-4, adjust = adjust)
    write.csv(found, stdout())
"""


def key(rule):
    return "|".join(sorted(rule["body"])), "|".join(rule["head"])


@pytest.fixture(scope="module")
def sales(module_db):
    module_db.load(SALES)
    return lambda **options: module_db.mine_rules("sales", **BASKETS | options)


def test_groceries_measure_as_in_arules(module_db, shared, tmp_path):
    if (
        not shutil.which("Rscript")
        or subprocess.run(["Rscript", "-e", "library(arules)"], capture_output=True).returncode
    ):
        pytest.skip("needs Rscript with the package arules")
    (tmp_path / "rules.R").write_text(ARULES)
    output = subprocess.run(["Rscript", tmp_path / "rules.R", *OF_ARULES], capture_output=True, text=True, check=True)
    theirs = {(row["body"], row["head"]): row for row in csv.DictReader(io.StringIO(output.stdout))}
    module_db.load(shared / "data/baskets/groceries.csv")

    def mined(**options):
        return {
            key(rule): rule for rule in module_db.mine_rules("groceries", count=20, confidence=0.3, **options).rows()
        }

    ours = mined(measure=OF_ARULES)
    assert ours.keys() == theirs.keys() and len(ours) > 3000
    for name in OF_ARULES:
        expected = [float(row[name]) for row in theirs.values()]
        assert [ours[rule][name] for rule in theirs] == pytest.approx(
            expected, rel=1e-8, abs=1e-10 * ("fisher" not in name)
        ), name
    assert mined(non_redundant=True).keys() == {rule for rule, row in theirs.items() if row["redundant"] == "FALSE"}
    for correction in ("bonferroni", "holm", "fdr"):
        significant = {rule for rule, row in theirs.items() if row[correction] == "TRUE"}
        assert mined(significance="1e-4", correction=correction).keys() == significant != theirs.keys()


def test_names_are_read_as_people_write_them_and_become_columns(sales):
    rules = sales(measure=["oddsRatio, YULE-Q", "chi squared=0,5", "Interest"], top=50, by="Zhang's metric").rows()
    assert list(rules[0])[-5:] == ["conviction", "odds_ratio", "yule_q", "chi_squared", "zhangs_metric"]
    every = sales(measure="chi_squared").rows()
    assert sorted(map(key, rules)) == sorted(key(rule) for rule in every if rule["chi_squared"] >= 0.5)


def test_where_lower_is_better_a_threshold_is_the_greatest_value(sales):
    every = sales(measure="imbalance").rows()
    expected = [key(rule) for rule in every if rule["imbalance"] <= 0.25]
    assert (
        [key(rule) for rule in sales(measure="imbalance=0.25", force=True).rows()]
        == expected
        != [key(rule) for rule in every]
    )


def test_top_numbers_each_partitions_best_rules_first(sales):
    every = sales(partition="day").rows()
    days = sorted({rule["partition"] for rule in every})
    ranked = sorted(every, key=lambda rule: (-rule["lift"], -rule["count"], rule["id"]))
    expected = [(day, key(rule)) for day in days for rule in [one for one in ranked if one["partition"] == day][:3]]
    assert [(rule["partition"], key(rule)) for rule in sales(partition="day", top=3).rows()] == expected


def test_the_unit_of_weight_changes_no_measure(sales):
    pounds, pence = (
        sales(weight=price, measure=list(MEASURES), significance=0.9, correction="none").rows()
        for price in ("price", "price * 100")
    )
    assert pounds and [key(rule) for rule in pounds] == [key(rule) for rule in pence]
    for name in (*MEASURES, "p_value"):
        assert [rule[name] for rule in pounds] == pytest.approx([rule[name] for rule in pence], abs=1e-9), name


def test_extra_columns_and_infinities_survive_an_export(sales, module_db, db, tmp_path):
    rules = sales(measure=["odds_ratio", "importance"], significance=0.9, correction="none", name="wide")
    module_db.export("wide", to=tmp_path / "view.xml")
    db.apply(tmp_path / "view.xml")
    assert db["wide"].rows() == rules.rows()
    assert any(rule["odds_ratio"] == math.inf for rule in rules.rows())


def test_an_unknown_measure_is_an_error_with_its_line(cli, write):
    cli("load", SALES)
    statement = cli("mine", "rules", "sales", "--item", "product", "--count", 1, "--measure", "phi", "--print").out
    line = 1 + statement[: statement.index('"phi"')].count("\n")
    answer = cli("apply", write("rules.xml", statement.replace('"phi"', '"jacard"')))
    assert answer.status == 2
    assert f'rules.xml:{line}: MEASURE name="jacard" is not a measure. Did you mean jaccard?' in answer.err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"top": 3, "by": "lft"}, "Did you mean lift"),
        ({"by": "lift"}, "Add --top"),
        ({"top": 0}, "1 or more"),
        ({"significance": 0}, "above 0 and below 1"),
        ({"significance": 5}, "Did you mean 0.05"),
        ({"correction": "sidak"}, "BONFERRONI, HOLM, BH, NONE"),
        ({"measure": "phi=high"}, "not a number"),
        ({"measure": ["phi=0.1", "PHI=0.2"]}, "two thresholds"),
    ],
)
def test_bad_options_are_refused(sales, options, message):
    with pytest.raises(InputError, match=message):
        sales(**options)


def test_relational_rules_take_the_same_measures(module_db):
    module_db.load(SALES, name="lines")
    setting = {"key": "lines.invoice", "mode": "lines(invoice: +lines, product: #)", "count": 1}
    rules = module_db.mine_atomsets(
        "lines", **setting, measure="jaccard", top=4, by="phi", significance=0.25, correction="none"
    )
    expected = [(1, 1, 0.05)] * 2 + [(2 / 3, math.sqrt(0.5), 0.2)] * 2
    assert [(rule["jaccard"], rule["phi"], rule["p_value"]) for rule in rules] == list(map(pytest.approx, expected))
