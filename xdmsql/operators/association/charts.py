"""How itemsets, rules and what is made from them are shown and exported."""

from dataclasses import replace
from typing import NoReturn

from xdmsql.compile import summaries
from xdmsql.errors import InputError, counted
from xdmsql.operators.association.pmml_model import association_pmml
from xdmsql.postgres.runner import Runner
from xdmsql.results.drawing.shared_charts import PATTERN_SIZES, RULE_CHARTS, findings, most_frequent, rule_plot, tally
from xdmsql.results.headlines import commonest_pattern, first_finding, telling_rule
from xdmsql.results.presentation import Presentation, Subject
from xdmsql.results.terms import PATTERN_TERMS, RULE_TERMS
from xdmsql.results.wording import in_a_row
from xdmsql.schema.state import ItemVersion


def _refuse_pmml(runner: Runner, item: ItemVersion) -> NoReturn:
    raise InputError(f"PMML's association rules have no OR or NOT, so '{item.name}' can be exported only as XML.")


def _in_own_words(subject: Subject, finding: str) -> str:
    """Put the data's noun in place of the word with which a finding starts, or which follows its partition."""
    if finding.startswith("Groups with "):
        return subject.noun.many.capitalize() + finding.removeprefix("Groups")
    return finding.replace(", groups with ", f", {subject.noun.many} with ", 1)


def _changes(subject: Subject) -> str | None:
    if not subject.has("status") or not (rows := subject.fetch(summaries.tally(subject.tables[""], ["status"], 3))):
        return None
    parts = [f"{count:,} {'is' if count == 1 else 'are'} {status}" for status, count, _ in rows]
    return f"Of {counted(subject.count(), 'rule')}, {in_a_row(parts)}."


_HABITS = "All {units} count alike, so the habit of one person who is behind many of them can make a finding."
_RULES = Presentation(RULE_CHARTS, holds_records=False, headline=telling_rule, terms=RULE_TERMS)
_COMPARED_TERMS = {
    "status": "Whether the rule reaches the thresholds only on the new side, only on the old, or on both.",
    "change": "Whether its support or confidence moved by more than chance explains.",
    **{f"old_{name}": RULE_TERMS[name] for name in ("support", "confidence", "lift")},
    "p_change": "The chance of so large a change if nothing had changed. The smaller, the surer.",
}

ITEMSETS = Presentation(
    [most_frequent("Share of {units}", "items"), PATTERN_SIZES],
    holds_records=False,
    pmml=association_pmml,
    headline=commonest_pattern("itemset", "items"),
    terms=PATTERN_TERMS,
)
RULE_SET = replace(_RULES, pmml=association_pmml)
RULE_FINDINGS = replace(
    RULE_SET, charts=[findings(_in_own_words, _HABITS)], headline=first_finding("finding", _in_own_words)
)
BOOLEAN_RULE_SET = replace(_RULES, pmml=_refuse_pmml)
QUERIES = Presentation(
    [most_frequent("Share of {units}", "name", "query")],
    holds_records=False,
    headline=commonest_pattern("query result", "query"),
    terms=RULE_TERMS | {"count": "How many {units} the query holds for."},
)
RULE_COMPARISON = Presentation(
    [
        tally("Rules", "status"),
        rule_plot(
            "old_confidence",
            "new_confidence",
            "new_lift",
            "Before and after",
            "A rule above the dashed line holds more often than it did.",
            same_scale=True,
        ),
    ],
    holds_records=False,
    headline=_changes,
    terms=_COMPARED_TERMS,
)
DATA_WITH_RULES = Presentation([tally("Rows for each rule", "body", "head")], terms=RULE_TERMS)
