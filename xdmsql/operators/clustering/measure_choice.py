"""AUTO: the five rules of Monika and Mamtora for choosing a measure."""

from dataclasses import replace

from xdmsql.compile.clustering import tree_routes, unit_profiles
from xdmsql.operators.clustering.similarity_measure import Measure
from xdmsql.operators.clustering.structures import Structures
from xdmsql.postgres.runner import Row, Runner
from xdmsql.steps import Sql

_SAMPLE = 500  # structures
_SHARED_TAGS = 0.5
_SHARED_PATHS = 0.75  # of the share of tags
_PATHS_IN_ALL = 1 / 3
_EDITED_NODES = 2000  # in all the distinct trees, whose pairs then take under a second


def chosen_measure(asked: Measure, structures: Structures, runner: Runner, *, has_dtd: bool) -> tuple[Measure, str]:
    """Choose the measure that suits some structures, and give the reason."""
    if has_dtd:
        return replace(asked, name="BIT-VECTOR"), "rule 5: the documents follow a DTD"

    def sharing(traits: tuple[Sql, int]) -> Row:
        return runner.fetch(tree_routes.sharing(*traits).kept())[0]

    by_tags = replace(asked, name="TAG")
    _, tag_sets = structures.seen_by(by_tags)
    if tag_sets.rows > 1 and (shared := sharing(tree_routes.names_of(tag_sets, _SAMPLE))[1]) < _SHARED_TAGS:
        return by_tags, f"rule 3: two structures share only {shared:.0%} of their tags"
    distinct, paths = structures.paths_for(by_tags)
    _, tags_shared, _ = sharing(tree_routes.traits_of(distinct, paths, "tag", _SAMPLE))
    mean_paths, paths_shared, in_all = sharing(tree_routes.traits_of(distinct, paths, "path", _SAMPLE))
    if distinct.rows > 1 and paths_shared < _SHARED_PATHS * tags_shared:
        reason = f"rule 4: two structures share {tags_shared:.0%} of their tags, and only {paths_shared:.0%} of paths"
        return replace(asked, name="PATH"), reason
    if distinct.rows > 1 and in_all < _PATHS_IN_ALL:
        reason = f"rule 4: two structures share {tags_shared:.0%} of their tags, and {in_all:.0%} of paths are in all"
        return replace(asked, name="PATH"), reason

    def nodes(measure: Measure) -> int:
        return int(runner.fetch(unit_profiles.sizes(structures.seen_by(measure)[1]).kept())[0][0])

    whole, alike = replace(asked, name="TREE-EDIT"), "the documents share their tags and paths"
    summarised = replace(whole, summary=True)
    if mean_paths * distinct.rows <= _EDITED_NODES:
        all_nodes, repeats = runner.fetch(tree_routes.repetition(structures.distinct(ordered=True)).kept())[0]
        if not asked.summary and all_nodes <= _EDITED_NODES and repeats <= all_nodes / 2:
            return whole, f"rule 1: {alike}, so their exact structure tells them apart"
        if nodes(summarised) <= _EDITED_NODES:
            return summarised, f"rule 2: {alike}, and their trees are large or repetitive"
    return replace(asked, name="PATH"), f"rule 4: {alike}, and their structures are too many for edit distance"
