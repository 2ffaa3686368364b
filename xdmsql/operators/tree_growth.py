"""How METHOD gives the settings of a tree learner. Their types and defaults are those of `GrowthOptions`."""

from xdmsql.errors import InputError
from xdmsql.language.grammar import Attribute, Element
from xdmsql.language.statement import Clause
from xdmsql.language.values import NUMBER, TEXT
from xdmsql.mining.time_budget import TimeBudget
from xdmsql.mining.trees.decision_tree import MAX_DEPTH
from xdmsql.mining.trees.tree_settings import Settings
from xdmsql.operators.shared_options import GrowthOptions, TimeBudgetOption

TREE_SETTINGS = GrowthOptions.grammar_attributes("METHOD")
CLASS_WEIGHT = Element(
    "CLASS-WEIGHT",
    'What each unit of a class counts for, in place of 1. With balance="YES", all classes first weigh the same.',
    (Attribute("class", TEXT, required=True), Attribute("weight", NUMBER, required=True)),
    optional=True,
    repeats=True,
)


def growth_settings(method: Clause, defaults: type[GrowthOptions], *, regression: bool) -> Settings:
    """Read the settings that METHOD gives, and take the others from the declaration of the learner's command."""
    weights = {one["class"].strip(): float(one["weight"]) for one in method.all(CLASS_WEIGHT.name)}
    depth = method.get("max-depth", defaults.max_depth) or MAX_DEPTH
    if depth > MAX_DEPTH:
        raise InputError(f"max-depth is at most {MAX_DEPTH}. Lower it, or write N.", method.place)
    if any(weight <= 0 for weight in weights.values()) or len(weights) < len(method.all(CLASS_WEIGHT.name)):
        raise InputError("Give each class at most one weight, and make it more than 0.", method.place)
    if (criterion := method.get("criterion")) and regression != (criterion == "VARIANCE"):
        what = "a regression tree, which goes by VARIANCE" if regression else "classes, but for a REGRESSION-TREE"
        raise InputError(f"The criterion {criterion} is not for {what}. Remove it.", method.place)
    balance = method.get("balance", "YES" if defaults.balance else "NO") == "YES"
    if regression and (weights or balance):
        raise InputError("A regression tree has no classes to weigh. Remove the weights.", method.place)
    prune = method.get("prune", "YES" if defaults.prune else "NO") == "YES"
    min_leaf = method.get("min-leaf", defaults.min_leaf)
    criterion = method.get("criterion", defaults.criterion)
    return Settings(criterion, depth, min_leaf, prune, balance, weights, method.place, time_budget(method))


def time_budget(method: Clause) -> TimeBudget:
    """Start the clock of a learner whose command has the `TimeBudgetOption`."""
    if (seconds := float(method.get("time-budget", TimeBudgetOption.time_budget))) <= 0:
        raise InputError("time-budget is a number of seconds, and must be more than 0.", method.place)
    return TimeBudget(seconds)
