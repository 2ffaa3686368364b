"""How atomsets, clauses and relational rules are shown."""

from xdmsql.errors import counted
from xdmsql.results.drawing.shared_charts import PATTERN_SIZES, RULE_CHARTS, findings, most_frequent
from xdmsql.results.headlines import commonest_pattern, first_finding, telling_rule
from xdmsql.results.presentation import Presentation, Subject
from xdmsql.results.terms import PATTERN_TERMS, RULE_TERMS

_MERIT = {"merit": "The share of {units} beyond what its independent parts would have by chance."}
_FINDING_TERMS = {**RULE_TERMS, "lift": "The count over the expected count. 1 is no link."}
_CLAUSE_TERMS = {
    "count": "How many {units} the clause says something about.",
    "support": PATTERN_TERMS["support"],
    "violations": "How many of those break it.",
    "confidence": "The share of those that keep it.",
    "doubt": "Why it may be no real rule: it restates a lookup table, may be chance, or rests on a quartile.",
}


def first_clause(subject: Subject) -> str | None:
    if not (rows := subject.complete(["reading"], 1)):
        return None if subject.count() else "No constraint was found."
    return f"It has {counted(subject.count(), 'constraint')}. The first is “{rows[0]['reading'].rstrip('.')}”."


ATOMSETS = Presentation(
    [most_frequent("Share of {units}", "reading", "pattern"), PATTERN_SIZES],
    holds_records=False,
    headline=commonest_pattern("pattern", "reading", "pattern"),
    terms=PATTERN_TERMS | _MERIT,
)
CLAUSES = Presentation(
    [most_frequent("Share of {units}", "reading", "clause")],
    holds_records=False,
    headline=first_clause,
    terms=_CLAUSE_TERMS,
)
RELATIONAL_RULE_SET = Presentation(RULE_CHARTS, holds_records=False, headline=telling_rule, terms=RULE_TERMS | _MERIT)
FINDINGS = Presentation([findings()], holds_records=False, headline=first_finding("finding"), terms=_FINDING_TERMS)
