"""Itemsets and association rules as PMML 4.4."""

from collections.abc import Generator, Iterator, Mapping
from contextlib import closing
from fractions import Fraction
from typing import cast

from lxml import etree

from xdmsql.compile.association import pmml as steps
from xdmsql.errors import InputError
from xdmsql.language.values import SHARE
from xdmsql.postgres.runner import Runner
from xdmsql.results.pmml import markup, pmml_document, pmml_element
from xdmsql.results.reading import as_result
from xdmsql.schema.layout import TabularLayout
from xdmsql.schema.names import unused
from xdmsql.schema.stand_ins import writable
from xdmsql.schema.state import ItemVersion

_NO_ROWS = (None, 0, 0, 0, 0)


def association_pmml(runner: Runner, item: ItemVersion) -> Generator[str, None, None]:
    """Write a document with one AssociationModel for each partition."""
    layout = as_result(runner, item.name, item.layout)
    assert isinstance(layout, TabularLayout)
    table = layout.tables[0]
    partitions = runner.fetch(steps.partitions(table)) or [_NO_ROWS]
    if any(unmeasured for *_, unmeasured in partitions):
        raise InputError(f"PMML needs each rule's support, which '{item.name}' lacks. Measure it first, with evaluate.")
    stated = _stated(item)
    names = list(layout.element_names) or ["item"]
    # Without a group field, PMML takes each record for a group and each of its fields for an item.
    is_wide = len(names) > 1 and stated.get("GROUPING", {}).keys() == {"select"}
    usages = ({} if is_wide else {unused("transaction", set(names)): "group"}) | dict.fromkeys(names, "active")
    fields = [pmml_element("DataField", name=name, optype="categorical", dataType="string") for name in usages]
    mining_fields = (pmml_element("MiningField", name=name, usageType=usage) for name, usage in usages.items())
    schema = markup(pmml_element("MiningSchema", *mining_fields))

    def least(measure: str, found: float | None) -> object:
        threshold = stated.get(measure, {}).get("threshold")
        # A level of a taxonomy may have a lower support than the statement's.
        bounds = [*([float(cast(Fraction, SHARE.parse(threshold)))] if threshold else []), *filter(None, [found])]
        return min(bounds, default=0)

    def models() -> Iterator[str]:
        for partition, groups, support, confidence, _ in partitions:
            model = pmml_element(
                "AssociationModel",
                modelName=item.name if partition is None else f"{item.name}: {partition}",
                functionName="associationRules",
                numberOfTransactions=groups or 0,
                minimumSupport=least("SUPPORT", support),
                minimumConfidence=least("CONFIDENCE", confidence),
            )
            start = markup(model).removesuffix("/>\n")
            with closing(runner.stream_text(steps.association_model(table, partition, names, start, schema))) as pieces:
                yield from map(writable, pieces)
            yield "</AssociationModel>\n"

    yield from pmml_document(f"{layout.kind} {item.key}", fields, models())


def _stated(item: ItemVersion) -> dict[str, Mapping[str, str]]:
    """Read the attributes of each clause of the item's derivation."""
    if not item.derivation:
        return {}
    statement = etree.fromstring(item.derivation.statement, etree.XMLParser(huge_tree=True))
    return {str(clause.tag): dict(clause.items()) for clause in statement.iter()}
