"""`mine similarity`, `mine clusters` and `assign`."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from inspect import getfullargspec
from typing import Any

from lxml import etree

from xdmsql.documents import statement_from
from xdmsql.errors import InputError
from xdmsql.language.statement import Statement, XmlElement
from xdmsql.results.clustering import require_clusters
from xdmsql.schema.layout import TabularLayout
from xdmsql.shortcuts.arguments import refuse_unknown
from xdmsql.shortcuts.clauses import Fields, Source, Threshold, add, as_list, default_name
from xdmsql.shortcuts.model_use import add_units
from xdmsql.shortcuts.trees import add_tree_unit
from xdmsql.shortcuts.unit_ids import id_path
from xdmsql.shortcuts.units import Units


@dataclass(frozen=True)
class _Compared:
    """The units, and their measure."""

    unit: str | None = None
    where: str | None = None
    id: str | None = None
    class_: str | None = None
    root: bool = True
    attributes: bool = True
    values: bool = False
    param: Fields = ()
    ignore: Fields = ()
    measure: str | None = None
    summary: bool = False
    content: Threshold | None = None
    heterogeneous: bool = False
    dtd: bool = False


def similarity_statement(
    source: Source,
    *,
    nearest: int | None = None,
    threshold: Threshold | None = None,
    name: str | None = None,
    **compared: Any,
) -> Statement:
    refuse_unknown(compared, _arguments_of(similarity_statement), "similarity")
    statement = _comparing("MINE-SIMILARITY", source, _Compared(**compared), nearest=nearest, threshold=threshold)
    add(statement, "OUTPUT", Name=name or default_name(source, "similarity"))
    return statement_from(statement, None, None)


def clusters_statement(
    source: Source,
    *,
    method: str | None = None,
    clusters: int | None = None,
    sample: Threshold | None = None,
    seed: int | None = None,
    cut: Threshold | None = None,
    radius: Threshold | None = None,
    min_size: int | None = None,
    cells: int | None = None,
    fuzziness: float | None = None,
    threshold: Threshold | None = None,
    name: str | None = None,
    **compared: Any,
) -> Statement:
    refuse_unknown(compared, _arguments_of(clusters_statement), "clusters")
    statement = _comparing("MINE-CLUSTERS", source, _Compared(**compared))
    own = {"cut": cut, "radius": radius, "min-size": min_size, "cells": cells, "fuzziness": fuzziness}
    method = _keyword(method) or "AUTO"
    add(statement, "METHOD", Name=method, clusters=clusters, sample=sample, seed=seed, threshold=threshold, **own)
    add(statement, "OUTPUT", Name=name or default_name(source, "clusters"))
    return statement_from(statement, None, None)


def assignment_statement(
    source: Source,
    *,
    clusters: str,
    unit: str | None = None,
    where: str | None = None,
    id: str | None = None,
    name: str | None = None,
) -> Statement:
    require_clusters(clusters, source.other(clusters).layout)
    statement = etree.Element("ASSIGN-CLUSTERS")
    add(statement, "SOURCE", item=source.name)
    add(statement, "CLUSTERS", item=clusters)
    add_units(statement, source, clusters, unit, where, id)
    add(statement, "OUTPUT", Name=name or default_name(source, "assigned"))
    return statement_from(statement, None, None)


def _keyword(text: str | None) -> str | None:
    return text and "-".join(text.upper().replace("_", " ").split())


def _arguments_of(shortcut: Callable[..., Statement]) -> list[str]:
    return [*(field.name for field in fields(_Compared)), *getfullargspec(shortcut).kwonlyargs]


def _comparing(operator: str, source: Source, given: _Compared, **wanted: object) -> XmlElement:
    statement, measure = etree.Element(operator), _keyword(given.measure) or "AUTO"
    _add_unit(statement, source, measure, given)
    flags = {
        "summary": "YES" if given.summary else None,
        "collection": "HETEROGENEOUS" if given.heterogeneous else None,
        "dtd": "YES" if given.dtd else None,
    }
    add(statement, "SIMILARITY", Measure=measure, content=given.content, **flags, **wanted)
    return statement


def _add_unit(statement: XmlElement, source: Source, measure: str, given: _Compared) -> None:
    """The units of a table are rows, and others are trees, unless the measure or an option says otherwise."""
    wants_rows = measure == "GOWER" or bool(given.param or given.ignore)
    wants_trees = given.values or not (given.root and given.attributes) or measure not in ("AUTO", "GOWER")
    if wants_rows and wants_trees:
        raise InputError(
            "--param, --ignore and the measure GOWER are for rows. Other measures, --values, --no-root and "
            "--no-attributes are for trees. Give only one sort."
        )
    if wants_trees or not (wants_rows or isinstance(source.layout, TabularLayout)):
        form = {"root": given.root, "attributes": given.attributes, "values": given.values}
        add_tree_unit(statement, source, unit=given.unit, where=given.where, id=given.id, class_=given.class_, **form)
        return
    units = Units(source, given.unit, None, [*as_list(given.param), *as_list(given.class_ or ())])
    add(statement, "SOURCE", item=source.name)
    select, id = units.restricted(given.where), id_path(units, given.id)
    rows = add(statement, "CLASSIFICATION-UNIT", select=select, id=id)
    for tag, named in (("PARAM", given.param), ("IGNORE", given.ignore), ("CLASS-PARAM", given.class_ or ())):
        for field in as_list(named):
            add(rows, tag, select=units.field(field))
