"""Choosing among very many parameters by what each gains alone."""

from xdmsql.compile.units.typed_parameters import UnitRows
from xdmsql.mining.trees.grower import family_gains
from xdmsql.mining.trees.tree_settings import Settings
from xdmsql.operators.classification.flat_splits import FlatSplitter
from xdmsql.operators.flat.binning import encode, learn_bins
from xdmsql.operators.flat.census import Census
from xdmsql.postgres.runner import Runner
from xdmsql.steps import HASH_JOINS

MOST_CHOSEN = 250


def screened(runner: Runner, units: UnitRows, census: Census, settings: Settings, bins: int | None) -> UnitRows:
    """Keep the parameters that make the best first tests on these units, in one work table."""
    gains = {one.name: float("-inf") for one in units.all_parameters}
    for _, batch in units.batches:
        some = units.with_parameters({one.name for one in batch})
        if binned := learn_bins(runner, some, census, bins, note=lambda _: None):
            encoded = encode(runner, some, census, binned)
            found = family_gains(census.target, census.statistics, FlatSplitter(runner, encoded, census), settings)
            gains |= {binned[number].parameter.name: gain for number, gain in found.items()}
            runner.drop(*encoded.parts)
    chosen = units.with_parameters(set(sorted(gains, key=lambda name: -gains[name])[:MOST_CHOSEN]))
    return chosen.over(runner.run(chosen.copy().with_settings(**HASH_JOINS)))
