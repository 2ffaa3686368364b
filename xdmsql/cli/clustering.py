"""The commands that compare and cluster documents."""

from typing import Any

import click

from xdmsql.cli.connecting import options
from xdmsql.cli.running import limit_of, mine, name_option, run_shortcut, shortcut_options, unit_options
from xdmsql.cli.subtrees import tree_options

_id_option = click.option("--id", help="What names each unit. It is never compared.")
_compared = options(
    unit_options,
    _id_option,
    click.option("--class", "class_", help="A known class, such as Folder. It is never compared, and scores clusters."),
    tree_options,
    click.option("--param", multiple=True, help="For rows: a value to compare. By default all but identifiers."),
    click.option("--ignore", multiple=True, help="For rows: a value to leave out."),
    click.option(
        "--measure",
        help="auto (the default), tree-edit, subtree-edit, sequence, s-graph, path, level-edge, tag, bit-vector, "
        "content, or for rows gower.",
    ),
    click.option("--summary", is_flag=True, help="Collapse repeated and nested elements first."),
    click.option(
        "--content", metavar="SHARE", help="Mix in the similarity of the words with this weight, such as 0.3."
    ),
    click.option("--heterogeneous", is_flag=True, help="For level-edge: match edges across levels."),
    click.option("--dtd", is_flag=True, help="For auto: the documents follow one DTD."),
)


@mine.command()
@_compared
@click.option("--nearest", metavar="K", help="Only each unit's K nearest.")
@click.option("--threshold", help="Only pairs with at least this similarity.")
@name_option
@limit_of("The most pairs that the result may have")
@shortcut_options
def similarity(**arguments: Any) -> None:
    """Measure how alike documents or rows are."""
    run_shortcut("similarity", **arguments)


@mine.command()
@_compared
@click.option(
    "--method",
    help="auto (the default), single-link, complete-link, average-link, divisive, k-medoids, k-means, dbscan, "
    "mixture, concept-tree, som, grid or fuzzy.",
)
@click.option("--clusters", metavar="K", help="How many. By default, the number that parts the units best.")
@click.option("--sample", help="Cluster this number or share of the different units, and assign the others.")
@click.option("--seed", help="Of the random draws of the sample and the method (0).")
@click.option("--cut", help="For the links: cut the dendrogram at this similarity.")
@click.option("--radius", help="For dbscan: the distance within which units are neighbours.")
@click.option("--min-size", help="For dbscan: the units that make a neighbourhood dense (3).")
@click.option("--cells", help="For grid: the cells along an axis.")
@click.option("--fuzziness", help="For fuzzy: above 1, and the higher the softer (1.5).")
@click.option("--threshold", help="For fuzzy: the least membership to list, beside each unit's highest.")
@name_option
@shortcut_options
def clusters(**arguments: Any) -> None:
    """Group documents or rows, and say what sets each group apart."""
    run_shortcut("clusters", tables=["summary"], **arguments)


@click.command()
@click.argument("clusters")
@unit_options
@_id_option
@name_option
@shortcut_options
def assign(**arguments: Any) -> None:
    """Put an item's documents or rows into existing clusters."""
    run_shortcut("assign", **arguments)


COMMANDS: tuple[click.Command, ...] = (assign,)
