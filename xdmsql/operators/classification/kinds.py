"""The kinds of flat model."""

from functools import partial

from xdmsql.operators.classification.flat_learner import REGRESSION, RULES, TREE, FlatExamples
from xdmsql.operators.flat.flat_models import read_rules, read_tree
from xdmsql.operators.models import model_kind

CLASSIFICATION_TREE = model_kind(TREE, TREE, read_tree, partial(FlatExamples, TREE))
REGRESSION_TREE = model_kind(REGRESSION, REGRESSION, read_tree, partial(FlatExamples, REGRESSION))
CLASSIFICATION_RULES = model_kind(RULES, RULES, read_rules, partial(FlatExamples, RULES))

KINDS = {kind.name: kind for kind in (CLASSIFICATION_TREE, CLASSIFICATION_RULES, REGRESSION_TREE)}
