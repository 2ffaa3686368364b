"""The settings of the rule learners, as attributes of METHOD."""

from xdmsql.language.grammar import Attribute
from xdmsql.language.values import COUNT, SEED, SHARE, TEXT, YES_OR_NO, keyword

_SHARED = (
    Attribute("positive", TEXT),
    Attribute("min-cover", COUNT),
    Attribute("accuracy", SHARE),
    Attribute("nodes", COUNT),
    Attribute("recursion", YES_OR_NO),
)
_NEGATION = Attribute("negation", YES_OR_NO)
_BEAM = Attribute("beam", COUNT)
_BOTTOM = (Attribute("depth", SEED), Attribute("recall", COUNT))

RULE_SETTINGS = {
    "FOIL": (*_SHARED, _NEGATION),
    "ICL": (*_SHARED, _NEGATION, _BEAM, Attribute("significance", SHARE), Attribute("form", keyword("DNF", "CNF"))),
    "PROGOL": (*_SHARED, *_BOTTOM, Attribute("noise", SEED)),
    "ATRE": (*_SHARED, *_BOTTOM, _BEAM, Attribute("seeds", COUNT)),
}
