"""The clauses that every relational statement starts with."""

from xdmsql.language.grammar import SOURCE, Attribute, Element
from xdmsql.language.values import COUNT, TEXT
from xdmsql.operators.relational.options import BiasOptions, MineAtomsets
from xdmsql.operators.units.grammar import KEY

BIAS = Element(
    "BIAS",
    "Which atomsets there are. Without a MODE, they follow the keys.",
    tuple(dict.fromkeys([*BiasOptions.grammar_attributes("BIAS"), *MineAtomsets.grammar_attributes("BIAS")])),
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
