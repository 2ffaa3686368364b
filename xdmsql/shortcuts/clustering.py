"""`mine similarity`, `mine clusters` and `assign`."""

from lxml import etree

from xdmsql.documents import statement_from
from xdmsql.errors import InputError
from xdmsql.language.statement import Statement, XmlElement
from xdmsql.results.clustering import require_clusters
from xdmsql.schema.layout import TabularLayout
from xdmsql.shortcuts.clauses import Fields, Source, Threshold, add, as_list, default_name
from xdmsql.shortcuts.model_use import add_units
from xdmsql.shortcuts.trees import add_tree_unit
from xdmsql.shortcuts.units import Units


def similarity_statement(
    source: Source,
    *,
    unit: str | None = None,
    where: str | None = None,
    id: str | None = None,
    class_: str | None = None,
    root: bool = True,
    attributes: bool = True,
    values: bool = False,
    param: Fields = (),
    ignore: Fields = (),
    measure: str | None = None,
    summary: bool = False,
    content: Threshold | None = None,
    heterogeneous: bool = False,
    dtd: bool = False,
    nearest: int | None = None,
    threshold: Threshold | None = None,
    name: str | None = None,
) -> Statement:
    statement, measure = etree.Element("MINE-SIMILARITY"), _keyword(measure)
    _add_unit(statement, source, measure, unit, where, id, class_, root, attributes, values, param, ignore)
    _add_measure(statement, measure, summary, content, heterogeneous, dtd, nearest=nearest, threshold=threshold)
    add(statement, "OUTPUT", Name=name or default_name(source, "similarity"))
    return statement_from(statement, None, None)


def clusters_statement(
    source: Source,
    *,
    unit: str | None = None,
    where: str | None = None,
    id: str | None = None,
    class_: str | None = None,
    root: bool = True,
    attributes: bool = True,
    values: bool = False,
    param: Fields = (),
    ignore: Fields = (),
    measure: str | None = None,
    summary: bool = False,
    content: Threshold | None = None,
    heterogeneous: bool = False,
    dtd: bool = False,
    method: str | None = None,
    clusters: int | None = None,
    sample: int | None = None,
    seed: int | None = None,
    cut: Threshold | None = None,
    radius: Threshold | None = None,
    min_size: int | None = None,
    cells: int | None = None,
    fuzziness: float | None = None,
    threshold: Threshold | None = None,
    name: str | None = None,
) -> Statement:
    statement, measure = etree.Element("MINE-CLUSTERS"), _keyword(measure)
    _add_unit(statement, source, measure, unit, where, id, class_, root, attributes, values, param, ignore)
    _add_measure(statement, measure, summary, content, heterogeneous, dtd)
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


def _add_measure(
    statement: XmlElement,
    measure: str | None,
    summary: bool,
    content: Threshold | None,
    heterogeneous: bool,
    dtd: bool,
    **wanted: object,
) -> None:
    flags = {"summary": "YES" * summary, "collection": "HETEROGENEOUS" * heterogeneous, "dtd": "YES" * dtd}
    given = {flag: word for flag, word in flags.items() if word}
    add(statement, "SIMILARITY", Measure=measure or "AUTO", content=content, **given, **wanted)


def _add_unit(
    statement: XmlElement,
    source: Source,
    measure: str | None,
    unit: str | None,
    where: str | None,
    id: str | None,
    class_: str | None,
    root: bool,
    attributes: bool,
    values: bool,
    param: Fields,
    ignore: Fields,
) -> None:
    """The units of a table are rows, and others are trees, unless the measure or an option says otherwise."""
    is_open = measure in (None, "AUTO")
    wants_rows = measure == "GOWER" or bool(param or ignore)
    wants_trees = values or not (root and attributes) or not (is_open or measure == "GOWER")
    if wants_rows and wants_trees:
        raise InputError(
            "--param, --ignore and the measure GOWER are for rows. Other measures, --values, --no-root and "
            "--no-attributes are for trees. Give only one sort."
        )
    if wants_trees or not (wants_rows or isinstance(source.layout, TabularLayout)):
        form = {"root": root, "attributes": attributes, "values": values}
        add_tree_unit(statement, source, unit=unit, where=where, id=id, class_=class_, **form)
        return
    units = Units(source, unit, None, [*as_list(param), *as_list(class_ or ())])
    add(statement, "SOURCE", item=source.name)
    rows = add(statement, "CLASSIFICATION-UNIT", select=units.restricted(where), id=id and units.field(id))
    for tag, fields in (("PARAM", param), ("IGNORE", ignore), ("CLASS-PARAM", class_ or ())):
        for field in as_list(fields):
            add(rows, tag, select=units.field(field))
