"""The trees that a statement's SOURCE and TREE-UNIT select."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from xdmsql.compile import private_texts, storing
from xdmsql.compile.selection import Selection
from xdmsql.compile.units import labelled_trees
from xdmsql.compile.units.tree_scans import Scan
from xdmsql.compile.units.unit_keys import BY_POSITION, name_path
from xdmsql.errors import InputError, listed, located
from xdmsql.language.statement import Clause
from xdmsql.language.xpath import XPath
from xdmsql.operators.protocol import Context
from xdmsql.operators.units.class_items import named_like_classes, read_classes
from xdmsql.operators.units.grammar import FORMER_ID
from xdmsql.postgres.runner import Runner
from xdmsql.schema.layout import Column
from xdmsql.steps import Relation, Sql, Step, subquery


@dataclass(frozen=True)
class Forest:
    """The table of a statement's trees, and the queries for their nodes."""

    trees: Relation  # `id` from 1 in document order, `unit`, and as trimmed text or null `label` and `fold`
    queries: labelled_trees.TreeQueries
    _context: Context

    @property
    def unit_type(self) -> str:
        return self.queries.unit_type

    @property
    def carried(self) -> Sequence[Column]:
        """The units' simple values in `trees`, where those were asked for."""
        return self.queries.carried

    @cached_property
    def labels(self) -> Relation:
        """The `id` and `name` of each label. Without values they are constants, and need no table."""
        query = self.queries.labels(self.trees)
        if not self.queries.form.values:
            return subquery(query, len(self.queries.names))
        return kept_table(Step("labels", "{query}", query=query), self._context.runner)

    def prose(self, scan: Scan) -> Sql:
        """Make a query for each `tree` and `text` to take words from, without secrets and contact details."""
        return private_texts.blanked(self.queries.all_texts(scan), self.private)

    @cached_property
    def private(self) -> Relation:
        """The texts that are secrets or contact details, of which the run is told."""
        runner, names = self._context.runner, self.queries.names
        found = kept_table(private_texts.private_texts(self.queries.all_texts(Scan(self.trees)), names), runner)
        if found.rows:
            counts = runner.fetch(private_texts.private_counts(found).kept())
            fields = listed(f"{names[field - 1] if field else 'other text'} ({count:,})" for field, count in counts)
            self._context.note(f"Left out the secrets or contact details in these texts: {fields}.")
        return found

    def scopes(self, scan: Scan) -> Sql:
        """Make a query for the nodes of some rows of `trees`, which may have new ids: see `TreeQueries.scopes`."""
        return self.queries.scopes(scan, self.labels if self.queries.form.values else None)


def read_forest(
    statement: Clause, context: Context, *, labelled: bool = True, fold: XPath | None = None, carried: bool = False
) -> Forest:
    """Select a statement's trees. Unless `labelled`, the source need not have the class, which is left out anyway."""
    unit = statement.one("TREE-UNIT")
    form = labelled_trees.TreeForm(
        unit.get("include-root") != "NO", unit.get("attributes") != "NO", unit.get("values") == "YES"
    )
    classes, label = None, None
    if class_param := unit.find("CLASS-PARAM"):
        if class_param.get("predicate"):
            raise InputError("The class of a tree is a path or a result: use select or item.", class_param.place)
        if not class_param.get("item"):
            label = class_param["select"]
        elif labelled:
            classes = read_classes(class_param, context)
            statement = named_like_classes(statement, class_param, context)

    def build(selection: Selection) -> labelled_trees.TreeQueries:
        selection.descend(unit["select"])
        optional = (None if labelled else label, unit.get(FORMER_ID))
        unseen = [path for path in optional if path and _is_there(path, selection)]
        with located(unit.place):
            return labelled_trees.TreeQueries(
                selection,
                form,
                name=None if unit.get("id") == BY_POSITION else unit.get("id"),
                shown_name=name_path(statement, unit, selection),
                label=label if labelled else None,
                fold=fold,
                unseen=unseen,
                carried=carried,
            )

    # Trees need a node table, which is never live, so its queries outlast the block.
    with context.select(statement.one("SOURCE"), build) as queries:
        trees = kept_table(queries.trees(classes.given_to if classes else None), context.runner)
    found = Forest(trees, queries, context)
    if form.values:
        queries.private = found.private
    return found


def kept_table(step: Step, runner: Runner) -> Relation:
    """Run a step into a table that later runs can reuse, and analyse the table if it is new."""
    table = runner.run(step.kept())
    if not table.reused:
        runner.fetch(storing.analyze(table))
    return table


def _is_there(path: XPath, selection: Selection) -> bool:
    try:
        selection.value(path)
    except InputError:
        return False
    return True
