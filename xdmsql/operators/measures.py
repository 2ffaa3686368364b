"""The MEASURES that all kinds of rules share."""

import re
from collections.abc import Collection
from dataclasses import replace
from fractions import Fraction

from xdmsql.compile.measures import FISHER, MEASURES, P_VALUES, STANDARD, support_count
from xdmsql.errors import InputError, did_you_mean, listed
from xdmsql.language.grammar import Attribute, Element
from xdmsql.language.statement import Clause
from xdmsql.language.values import COUNT, NUMBER, SHARE, ValueType, keyword
from xdmsql.mining.rule_choice import RuleChoice, Significance, Top
from xdmsql.operators.shared_options import RuleChoiceOptions

DEFAULT_ALPHA = Fraction(1, 20)

_NAMES = {name.replace("_", ""): name for name in MEASURES} | {
    "interest": "lift",
    "count": "support",
    "fisher": FISHER,
    "pvalue": FISHER,
    "chisquare": "chi_squared",
    "chi2": "chi_squared",
    "zhang": "zhangs_metric",
    "antecedentsupport": "coverage",
    "consequentsupport": "rhs_support",
}


def _measure_name(text: str) -> str:
    """Read a measure's name in any spelling: odds_ratio is also oddsRatio, ODDS-RATIO and "odds ratio"."""
    if name := _NAMES.get(re.sub(r"[\s_'’-]", "", text.lower())):
        return name
    raise InputError(
        f"is not a measure.{did_you_mean(text, MEASURES)} The measures are {listed(MEASURES, most=len(MEASURES))}."
    )


def _alpha(text: str) -> object:
    if not (alpha := SHARE.parse(text)) or alpha == 1:
        raise InputError("is not a level of significance, which is above 0 and below 1. Write it like 0.05.")
    return alpha


def _threshold(name: str, purpose: str, threshold: ValueType, *aliases: str) -> Element:
    return Element(name, purpose, (Attribute("threshold", threshold, required=True),), optional=True, aliases=aliases)


MEASURE_NAME = ValueType("measure", _measure_name)
_TOP_COUNT = Attribute("count", COUNT, required=True)
_PURPOSE = "Thresholds, which are inclusive and exact."

SUPPORT = Element(
    "SUPPORT",
    "The least share of groups or individuals, or the least number.",
    (Attribute("threshold", SHARE), Attribute("count", COUNT)),
    one_of=("threshold", "count"),
)
MEASURE = Element(
    "MEASURE",
    "One more column, such as jaccard or odds_ratio. With a threshold, the worst value that a rule may have.",
    (Attribute("name", MEASURE_NAME, required=True), Attribute("threshold", NUMBER)),
    optional=True,
    repeats=True,
)
_NAMED_THRESHOLDS = (
    _threshold("CONFIDENCE", "The least share of those with the body that have the head.", SHARE),
    _threshold("LIFT", "The least confidence over the head's support.", NUMBER, "INTEREST"),
    _threshold("LEVERAGE", "The least support beyond that of independence.", NUMBER),
    _threshold("CONVICTION", "The least (1 - the head's support) / (1 - confidence).", NUMBER),
)
_PRUNING = (
    Element(
        "SIGNIFICANCE",
        "Keeps the rules that pass Fisher's exact test; by default at 0.05, with BONFERRONI for the rules tested.",
        (
            Attribute("alpha", ValueType("share", _alpha)),
            Attribute("correction", RuleChoiceOptions.declared["correction"].type),
            Attribute("tests", COUNT),
        ),
        optional=True,
    ),
    Element(
        "NON-REDUNDANT",
        "Drops a rule if one with the same head and a part of its body has at least its confidence.",
        optional=True,
    ),
    Element(
        "TOP",
        "Keeps the best rules of each partition, best first; by default by lift.",
        (_TOP_COUNT, Attribute("by", MEASURE_NAME)),
        optional=True,
    ),
)


def rule_measures(without: Collection[str] = ()) -> Element:
    children = (SUPPORT, *_NAMED_THRESHOLDS, MEASURE, *_PRUNING)
    return Element("MEASURES", _PURPOSE, children=tuple(child for child in children if child.name not in without))


def without_needing_support(measures: Element) -> Element:
    """Make SUPPORT optional, and MEASURES with it, for a statement that then searches for a short list of findings."""
    children = tuple(replace(child, optional=True) for child in measures.children)
    purpose = f"{measures.purpose} Without SUPPORT, the result is a short list of findings."
    return replace(measures, purpose=purpose, children=children, optional=True)


RULE_MEASURES = rule_measures()
ITEMSET_MEASURES = Element(
    "MEASURES",
    _PURPOSE,
    children=(
        SUPPORT,
        Element(
            "TOP",
            "Keeps the commonest itemsets of each partition, commonest first.",
            (_TOP_COUNT, Attribute("by", keyword("SUPPORT", "COUNT"))),
            optional=True,
        ),
    ),
)


def wants_findings(statement: Clause) -> bool:
    """Tell whether a statement has no SUPPORT, and so asks for a short list of findings."""
    return not ((measures := statement.find("MEASURES")) and measures.find("SUPPORT"))


def min_count(support: Clause, total: int) -> int:
    """Give the least count that a SUPPORT clause asks of this many groups or individuals."""
    return int(support.get("count") or support_count(support["threshold"], total))


def thresholds(measures: Clause) -> dict[str, Fraction]:
    """Read the thresholds of a MEASURES by measure, except that of SUPPORT."""
    named = [(one.name.lower(), clause) for one in _NAMED_THRESHOLDS for clause in measures.all(one.name)]
    found: dict[str, Fraction] = {}
    for name, clause in [*named, *((clause["name"], clause) for clause in measures.all("MEASURE"))]:
        if (threshold := clause.get("threshold")) is None:
            continue
        if name in ("support", "confidence") and not 0 <= threshold <= 1:
            raise InputError(f"The threshold of {name} is not between 0 and 1. Write it like 0.5 or 50%.", clause.place)
        if name in found:
            message = f"There are two thresholds for {name}. Give only one."
            if name in ("confidence", "lift"):
                message += f" It has its own clause and option, {name.upper()} and --{name}."
            raise InputError(message, clause.place)
        found[name] = threshold
    return found


def rule_choice(measures: Clause | None) -> RuleChoice:
    if measures is None:
        return RuleChoice()
    test, best = measures.find("SIGNIFICANCE"), measures.find("TOP")
    significance = _significance(test) if test else None
    top = Top(best["count"], best.get("by", RuleChoiceOptions.by)) if best else None
    asked = [*(clause["name"] for clause in measures.all("MEASURE")), *([top.by] if top else [])]
    columns = tuple(dict.fromkeys([*STANDARD, *asked, *(P_VALUES if significance else ())]))
    return RuleChoice(thresholds(measures), columns, significance, bool(measures.find("NON-REDUNDANT")), top)


def _significance(test: Clause) -> Significance:
    correction = test.get("correction", RuleChoiceOptions.correction).replace("FDR", "BH")
    return Significance(test.get("alpha", DEFAULT_ALPHA), correction, test.get("tests", 1))
