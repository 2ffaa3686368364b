"""The clauses that every relational statement starts with."""

from dataclasses import replace

from xdmsql.language.grammar import SOURCE, Attribute, Element
from xdmsql.language.values import COUNT, TEXT
from xdmsql.operators.relational.options import LearningOptions, MineAtomsets, MomentOptions
from xdmsql.operators.units.grammar import CLASS_PARAM, KEY

BIAS = Element(
    "BIAS",
    "Which atomsets there are. Without a MODE, they follow the keys.",
    tuple(dict.fromkeys([*LearningOptions.grammar_attributes("BIAS"), *MineAtomsets.grammar_attributes("BIAS")])),
    (
        Element(
            "IGNORE",
            "Leaves a column out: table.column.",
            (Attribute("column", TEXT, True),),
            optional=True,
            repeats=True,
        ),
        Element(
            "MODE",
            "An atom that a search may add: +type is a known variable, -type a new one, # a constant.",
            (Attribute("max-uses", COUNT), Attribute("max-constants", COUNT)),
            optional=True,
            repeats=True,
            has_text=True,
        ),
    ),
    optional=True,
)
SETTING = (
    SOURCE,
    KEY,
    Element("BACKGROUND", "Datalog rules that define more relations.", optional=True, has_text=True),
    BIAS,
)
EXAMPLES = (
    # `otherwise` is the class of individuals that have none.
    replace(
        CLASS_PARAM,
        attributes=(*CLASS_PARAM.attributes, Attribute("predict", TEXT), Attribute("otherwise", TEXT)),
        one_of=(*CLASS_PARAM.one_of, "predict"),
    ),
    Element(
        "ALLOW",
        "Lets the learner use a relation, or one column of it, although the class is defined from it.",
        (Attribute("relation", TEXT, required=True), Attribute("column", TEXT)),
        optional=True,
        repeats=True,
    ),
    Element(
        "MOMENT",
        "When the individuals are seen (a column, a date or now), how far the class looks ahead, and what today is.",
        MomentOptions.grammar_attributes("MOMENT"),
        optional=True,
    ),
    Element(
        "TIMES",
        "When rows became known. The operator writes here what it chose.",
        children=(
            Element(
                "TIME",
                "The column that dates a relation's rows. Without one, they have their parents' time, or none.",
                (Attribute("relation", TEXT, required=True), Attribute("column", TEXT)),
                optional=True,
                repeats=True,
            ),
        ),
        optional=True,
    ),
)
