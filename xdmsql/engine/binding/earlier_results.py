"""Answering a statement with the rows of an earlier result that had looser thresholds."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from fractions import Fraction
from hashlib import sha256
from typing import Any

from xdmsql.compile.result_filter import Range, filtered
from xdmsql.engine.binding.remarks import Remarks, Results
from xdmsql.language.statement import Statement, XmlElement, parsed_xml, written
from xdmsql.language.values import ItemName
from xdmsql.operators.demands import Demands
from xdmsql.postgres.runner import Runner
from xdmsql.postgres.step_cache_register import release
from xdmsql.schema.layout import TabularLayout
from xdmsql.schema.state import Derivation, ItemVersion


class Request:
    """A statement whose operator has demands. Its `form` is all that it depends on besides."""

    def __init__(self, statement: Statement, demands: Demands, inputs: tuple[ItemName, ...], limit: int | None) -> None:
        self._statement, self._demands, self._inputs, self._limit = statement, demands, inputs, limit
        rest = _without(parsed_xml(statement.xml), {*demands.parts, "OUTPUT@Name"})
        self.form = sha256(repr((release(), inputs, rest, demands.fixed)).encode()).hexdigest()[:32]

    def record(self, remarks: Remarks) -> dict[str, Any]:
        """Give what the derivation keeps of the request, as JSON."""
        demands = self._demands
        return {
            "form": self.form,
            "limit": self._limit,
            "count": demands.count,
            "share": str(demands.share),
            "measures": {name: str(threshold) for name, threshold in demands.measures.items()},
            "ranges": dict(demands.ranges),
            "chosen": sorted({str(clause.tag) for clause in remarks.chosen_clauses}),
            "totals": remarks.totals,
            "support_note": remarks.support_note,
            "up_to": list(remarks.up_to.items()),
        }

    def best_of(self, results: Iterable[ItemVersion]) -> ItemVersion | None:
        """Choose the smallest of some results of this form that has all the wanted rows."""
        return min(filter(self._is_served_by, results), key=lambda item: item.rows or 0, default=None)

    def filtered_from(self, earlier: ItemVersion, runner: Runner) -> Results | None:
        """Filter an earlier result. Give None if no row is left, since only the search can say why."""
        layout, derivation, new = earlier.layout, earlier.derivation, self._demands
        assert isinstance(layout, TabularLayout) and derivation and derivation.demands
        (table,), (name,) = layout.tables, self._statement.outputs
        old, totals = _demands_in(derivation.demands), derivation.demands["totals"]
        measures = {name: value for name, value in new.measures.items() if value != old.measures.get(name)}
        if len(set(totals)) > 1 and new.share > measures.get("support", 0):
            measures["support"] = new.share
        ranges = {name: bounds for name, bounds in new.ranges.items() if bounds != old.ranges.get(name)}
        count = new.least_count(min(totals, default=0))
        rows = runner.store(filtered(table, str(earlier.key), count, measures, ranges))
        if not rows.rows:
            runner.records.pop()
            return None
        remarks = _remarks(derivation, old, new)
        chosen = (clause for clause in parsed_xml(derivation.statement) if clause.tag in derivation.demands["chosen"])
        remarks.chosen_clauses += map(self._with_own_thresholds, chosen)
        return {name: replace(layout, tables=(replace(table, source=rows),))}, remarks

    def _with_own_thresholds(self, chosen: XmlElement) -> XmlElement:
        if given := self._statement.root.find(str(chosen.tag)):
            names = {*given.values, *chosen.keys()}
            for name in (name for name in names if _part(chosen, name) in self._demands.parts):
                chosen.attrib.pop(name, "")
                chosen.attrib.update(written(given.name, {name: given.get(name)}).items())
        return chosen

    def _is_served_by(self, item: ItemVersion) -> bool:
        # An input that was staged with it may have been published as another version.
        record = item.derivation.demands if item.derivation and item.derivation.inputs == self._inputs else None
        if not (record and item.rows):
            return False
        # Under a lower limit, the search might be refused.
        has_room = self._limit == record["limit"] or (self._limit and record["limit"] and self._limit > record["limit"])
        return bool(has_room) and self._demands.implies(_demands_in(record), record["totals"])


def _demands_in(record: Mapping[str, Any]) -> Demands:
    measures = {name: Fraction(threshold) for name, threshold in record["measures"].items()}
    ranges = {name: Range(*bounds) for name, bounds in record["ranges"].items()}
    return Demands((), record["count"], Fraction(record["share"]), measures, ranges)


def _remarks(earlier: Derivation, old: Demands, new: Demands) -> Remarks:
    """Rewrite an earlier run's notes as those of a run at the new support."""
    record = earlier.demands or {}
    totals, up_to = record["totals"], dict(record["up_to"])

    def amounts(demands: Demands) -> str:
        return " to ".join(dict.fromkeys(f"{demands.least_count(total):,}" for total in totals))

    remarks = Remarks()
    for place, note in enumerate(earlier.notes):
        if place == record["support_note"]:
            remarks.note_support(amounts(new).join(note.rsplit(amounts(old), 1)), totals)
        elif place not in up_to or up_to[place] >= new.least_count(min(totals)):
            remarks.note(note, up_to.get(place))
    return remarks


def _part(clause: XmlElement, attribute: str) -> str:
    return f"{clause.tag!s}@{attribute}"


def _without(clause: XmlElement, parts: set[str]) -> list[object]:
    attributes = [(name, value) for name, value in clause.items() if _part(clause, name) not in parts]
    children = [_without(child, parts) for child in clause if child.tag not in parts]
    return [clause.tag, clause.nsmap, attributes, None if len(clause) else clause.text, children]
