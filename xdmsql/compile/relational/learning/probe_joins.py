"""Probes: one join that reads, for each individual, what very many of a tree's tests ask about.

A probe gives a row for each individual and each combination of constants, with one reading a measure. A threshold on
the highest or lowest value answers "is there a row past it" for all thresholds at once.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from itertools import count
from math import prod
from typing import NamedTuple

from xdmsql.compile.relational.atomsets import Atom, Operation, Pattern, Test
from xdmsql.compile.relational.learning.anchors import INDIVIDUAL, Anchor, Join
from xdmsql.compile.relational.learning.shared_joins import aggregate_code
from xdmsql.compile.relational.query_text import Typed, as_type, choice_rows, constant_array
from xdmsql.compile.relational.relations import MOMENT, Relations, Source, domain
from xdmsql.schema.layout import INTEGER_TYPES
from xdmsql.steps import HASH_JOINS, Relation, Sql, Step, array, sql, union_all

BINS = 256
POSITION_CODE = 512  # a code is a measure's position times this, plus its bin
PROBE_SERIES = 2**14  # a series is a probe's number times this, plus the rank of its constants
EXISTS = "exists"

_SAMPLE = 4096  # individuals that the bins are taken from


class Constants(NamedTuple):
    """What one atom may be given: combinations of tests, all on the same columns."""

    atom: Atom
    choices: tuple[tuple[tuple[str, Test], ...], ...]


class Measure(NamedTuple):
    function: str  # EXISTS, or an aggregate's
    atom: Atom | None = None
    column: str = ""
    origin: Decimal = Decimal(0)  # taken off its readings, where a float could not tell the values apart


@dataclass(eq=False)
class Probe:
    atoms: Pattern  # with variables only
    constants: tuple[Constants, ...]
    measures: list[Measure] = field(default_factory=list)
    number: int = 0

    @property
    def form(self) -> object:
        """What decides the readings."""
        return self.atoms, self.constants, tuple(self.measures)

    @property
    def combinations(self) -> int:
        return prod(len(one.choices) for one in self.constants)

    @property
    def only_counts(self) -> bool:
        return all(measure.atom is None for measure in self.measures)

    @property
    def columns(self) -> list[tuple[Atom, str]]:
        """The columns that the probe compares with constants, or measures."""
        tested = ((one.atom, column) for one in self.constants for column, _ in one.choices[0])
        return [*tested, *((one.atom, one.column) for one in self.measures if one.atom)]

    def tests(self, rank: int) -> list[tuple[Atom, tuple[tuple[str, Test], ...]]]:
        """List each atom that takes constants, with the constants of this rank."""
        chosen = []
        for one in reversed(self.constants):
            rank, at = divmod(rank, len(one.choices))
            chosen.append((one.atom, one.choices[at]))
        return chosen


class Readings(NamedTuple):
    """A table of `readings`."""

    table: Relation
    only_counts: bool
    cells: int  # its rows times its measures


def readings(
    probes: Sequence[tuple[Probe, Sequence[Anchor]]],
    individuals: int,
    relations: Relations,
    sources: Mapping[str, Source],
) -> Step:
    """Read probes, as `series`, `individual`, and by measure the `readings` and their `codes`, which are quantiles.

    Probes that only count give most of the rows, and have a plain `reading` and `code`, which are quicker to read.
    """
    width = max(len(probe.measures) for probe, _ in probes)
    rows = union_all(_read(*pair, width, relations, sources) for pair in probes)
    if all(probe.only_counts for probe, _ in probes):
        return _counted(rows)
    positions = range(width)
    quantiles = (f"percentile_disc((TABLE share)) WITHIN GROUP (ORDER BY r{n}) AS c{n}" for n in positions)
    codes = (f"{n * POSITION_CODE} + width_bucket(r{n}, coalesce(c{n}, '{{}}'))" for n in positions)
    return Step(
        "readings",
        """
        WITH reading (probe, width, rank, individual, {names}) AS MATERIALIZED (
            {probes}
        ), share AS (SELECT {shares}),
        cut AS (SELECT probe, {quantiles} FROM reading WHERE hashint4(individual) % {stride} = 0 GROUP BY probe)
        SELECT probe * {series} + rank AS series, individual,
               (ARRAY[{codes}]){own} AS codes, (ARRAY[{names}]){own} AS readings
        FROM reading LEFT JOIN cut USING (probe)
        """,
        names=Sql(", ".join(f"r{n}" for n in positions)),
        probes=rows,
        shares=array((str((n + 0.5) / BINS) for n in range(BINS)), "float8"),
        quantiles=Sql(", ".join(quantiles)),
        stride=max(individuals // _SAMPLE, 1),
        series=PROBE_SERIES,
        codes=Sql(", ".join(codes)),
        own=Sql("[:width]" if len(probes) > 1 else ""),
    ).with_settings(**HASH_JOINS)


def _counted(rows: Sql) -> Step:
    """Code counts without quantiles: each is a bin up to 128, and from there on a bin is 4% wide."""
    return Step(
        "readings",
        """
        SELECT probe * {series} + rank AS series, individual,
               CASE WHEN count <= 128 THEN count ELSE least(129 + 25 * ln(count / 128), {last}) END::integer AS code,
               count AS reading
        FROM ({rows}) reading (probe, width, rank, individual, count)
        """,
        series=PROBE_SERIES,
        last=POSITION_CODE - 1,
        rows=rows,
    ).with_settings(**HASH_JOINS, enable_hashagg="off")


def _read(
    probe: Probe, anchors: Sequence[Anchor], width: int, relations: Relations, sources: Mapping[str, Source]
) -> Sql:
    join, fresh, ranks = Join(anchors, relations, sources), count(INDIVIDUAL - 1, -1), []
    tested: dict[Atom, list[tuple[str, int]]] = {atom: [] for atom in probe.atoms[anchors[0].skipped :]}
    for atom, choices in probe.constants:
        columns, lists = {}, []
        given, numbers = choice_rows([[test for _, test in choice] for choice in choices])
        for at, (column, test) in enumerate(choices[0]):
            code, kind = constant_array(given[at], relations[atom.relation].types[column])
            lists.append(code)
            tested[atom].append((column, own := next(fresh)))
            columns[f"c{at}"] = (own if test.comparison == "=" else next(fresh), kind)
            if test.comparison != "=":
                join.literals.append(Operation(test.operator, (own, columns[f"c{at}"][0])))
        ranks.append(next(fresh))
        table = f"(SELECT * FROM unnest({', '.join(lists)}, {numbers}) given ({', '.join(columns)}, rank))"
        join.add(table, {**columns, "rank": (ranks[-1], "bigint")})
    for atom, more in tested.items():
        join.join(atom, more)
    text, values = join.written()
    rank = "0"
    for variable, (_, choices) in zip(ranks, probe.constants, strict=True):
        rank = f"({rank}) * {len(choices)} + {values[variable].code}::integer - 1"
    measures = [_reading(one, join.column(one.atom, one.column) if one.atom else None) for one in probe.measures]
    group = individual = values[INDIVIDUAL].code
    if ranks:  # one number sorts much faster than a pair
        group = f"({individual}::bigint * {PROBE_SERIES} + ({rank}))"
        individual, rank = f"({group} / {PROBE_SERIES})::integer", f"({group} % {PROBE_SERIES})::integer"
    found = sql(
        "SELECT {number}, {width}, {rank}, {individual}, {measures}{rows} GROUP BY {group}",
        number=probe.number,
        width=len(measures),
        rank=Sql(rank),
        individual=Sql(individual),
        measures=Sql(", ".join([*measures, *["NULL::float8"] * (width - len(measures))])),
        rows=Sql(text),
        group=Sql(group),
    )
    if not (sharers := anchors[0].sharers):
        return found
    return sql(
        """
        SELECT probe, width, rank, individual, {names}
        FROM ({found}) found (probe, width, rank, representative, {names}) JOIN {sharers} sharer USING (representative)
        """,
        names=Sql(", ".join(f"r{n}" for n in range(width))),
        found=found,
        sharers=sharers,
    )


def _reading(measure: Measure, value: Typed | None) -> str:
    function = measure.function
    if function == EXISTS:
        return "1::float8"
    code = aggregate_code(function, value)
    if measure.origin:
        code, value = f"({code}::numeric - ({measure.origin:f}))", Typed(code, "numeric")
    if function == "mean" and value and value.type in ("smallint", "integer"):  # spares a division of numerics
        return f"sum({value.code})::float8 / nullif(count({value.code}), 0)"
    if value is None or value.type in INTEGER_TYPES:
        return f"{code}::float8"
    if domain(value.type) == MOMENT:
        return f"date_part('epoch', {code})"
    # Both pass every threshold, so no test can tell them apart.
    number = as_type(Typed(code, value.type), "double precision")
    return f"CASE WHEN {code} = 'NaN' THEN 'Infinity' ELSE {number}::float8 END"
