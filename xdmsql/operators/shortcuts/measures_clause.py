"""Writing the MEASURES clause: the support, and further measures."""

import re

from xdmsql.errors import InputError
from xdmsql.language.options import Number, Texts, Whole
from xdmsql.language.statement import XmlElement
from xdmsql.operators.shared_options import RuleChoiceOptions
from xdmsql.operators.shortcuts.draft import add, as_list

# A comma before a digit is a decimal comma.
_BETWEEN_MEASURES = re.compile(r",(?![0-9])")


def add_support(statement: XmlElement, support: Number | None, count: Whole | None) -> XmlElement:
    """Add a MEASURES clause with its SUPPORT, and return the clause."""
    if (support is None) == (count is None):
        raise InputError("Give either --support, a share such as 0.01 or 1%, or --count, a number of groups.")
    measures = add(statement, "MEASURES")
    add(measures, "SUPPORT", threshold=support, count=count)
    return measures


def add_measures(clause: XmlElement, measures: Texts) -> None:
    """Add a MEASURE for each name or name=threshold. One text may list several, with commas between."""
    for text in (one for given in as_list(measures) for one in _BETWEEN_MEASURES.split(given) if one.strip()):
        name, has_threshold, threshold = text.partition("=")
        add(clause, "MEASURE", name=name.strip(), threshold=threshold.strip() if has_threshold else None)


def add_rule_choice(clause: XmlElement, options: RuleChoiceOptions) -> None:
    """Add the further measures of mined rules, and check the options that choose among those."""
    if "by" in options.given and options.top is None:
        raise InputError("--by says what --top goes by. Add --top with a number, or sort with `show --sort`.")
    add_measures(clause, options.measure)
