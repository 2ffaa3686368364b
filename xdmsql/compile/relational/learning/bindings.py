"""The values that a clause's variables take in the examples: FOIL's tuples, and the values behind a threshold."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from xdmsql.compile.relational.atomsets import Atom, Atomset, Operation, Test, independent_parts, variables
from xdmsql.compile.relational.query_text import QueryWriter, Typed, choice_rows, constant_array
from xdmsql.compile.relational.relations import Key, Relations, RelationSchema, Source
from xdmsql.steps import HASH_JOINS, Sql, Step, joined, sql, union_all

_TESTED = 1000  # from here on, a variable stands for a column that is tested


class Family(NamedTuple):
    """Literals that differ only in their constants, so that one join counts them all."""

    literal: Atom | Operation  # without its tests
    choices: Sequence[Mapping[str, Test]] = ({},)


@dataclass(frozen=True)
class Bindings:
    key: Key
    relations: Relations
    sources: Mapping[str, Source]

    def extensions(self, body: Atomset, examples: Sql, families: Sequence[Family]) -> Step:
        """Count how each family and choice extends the tuples of a body, which are its ways of holding for an example.

        A row has the positive and negative tuples that are extended, how many of each come of that, and the most that
        come of one. Tuples are the product of the body's independent parts, so they are counted and never listed.
        """
        individual, writer = self._individual(), self._writer(body)
        columns = {variable: Typed(f"tuple.v{variable}", value.type) for variable, value in individual.items()}
        tables = [sql("example_0 AS MATERIALIZED (SELECT * FROM {examples} example)", examples=examples)]
        owners: list[set[int]] = []  # each part's own variables
        for number, part in enumerate(independent_parts(body, individual), 1):
            text, values = writer.select(part, (), individual)
            own = {variable: value for variable, value in values.items() if variable not in individual}
            columns |= {variable: Typed(f"tuple.v{variable}", value.type) for variable, value in own.items()}
            tables.append(_answers(number, own, text))
            owners.append(set(own))
        # A literal meets each value of its known variables once, however many tuples have it.
        shared = [tuple(sorted(columns.keys() & variables(family.literal))) for family in families]
        groups = {known: Sql(f"group_{number}") for number, known in enumerate(dict.fromkeys(shared))}
        tables += (_group(name, known, owners, len(individual)) for known, name in groups.items())
        by_value: dict[Sql, Sql] = {}
        extended = [self._extended(groups[shared[n]], columns, n, one, by_value) for n, one in enumerate(families)]
        tables += (sql("{name} AS MATERIALIZED ({query})", name=name, query=query) for query, name in by_value.items())
        return Step(
            "extensions",
            """
            WITH {tables}
            SELECT family, choice, sum(positives)::bigint, sum(negatives)::bigint,
                   sum(positives * ways)::bigint, sum(negatives * ways)::bigint, max(ways)
            FROM ({extended}) extended GROUP BY family, choice
            """,
            tables=joined(",\n", tables),
            extended=union_all(extended),
        ).with_settings(**HASH_JOINS)

    def _extended(
        self, tuples: Sql, columns: Mapping[int, Typed], number: int, family: Family, by_value: dict[Sql, Sql]
    ) -> Sql:
        """Extend the tuples by a family. `by_value` gets the named queries that families on one row share."""
        literal, tested = family.literal, list(family.choices[0])
        new = sorted(set(variables(literal)) - columns.keys())
        join, choice = "", "0"
        if isinstance(literal, Atom) and tested:
            types = self.relations[literal.relation].types
            literal = Atom(literal.relation, (*literal.arguments, *((c, _TESTED + n) for n, c in enumerate(tested))))
            given, ranks = choice_rows([[one[c] for c in tested] for one in family.choices])
            lists = ", ".join(constant_array(own, types[c]).code for c, own in zip(tested, given, strict=True))
            names = ", ".join(f"c{n}" for n in range(len(tested)))
            on = " AND ".join(f"v{_TESTED + n} {family.choices[0][c].comparison} c{n}" for n, c in enumerate(tested))
            join, choice = f" JOIN unnest({lists}, {ranks}) choice ({names}, place) ON {on}", "place - 1"
        text, values = self._writer([literal], columns).select([literal], (), columns)
        outputs = ", ".join(f"{value.code} AS v{v}" for v, value in values.items() if v not in columns)
        found = sql(
            "{tuples} tuple CROSS JOIN LATERAL (SELECT {outputs}{text}) found",
            tuples=tuples,
            outputs=Sql(outputs),
            text=Sql(text),
        )
        ways = f"count(DISTINCT ({', '.join(f'found.v{v}' for v in new)}))" if new else "1"
        grouping = " GROUP BY 2, tuple, positives, negatives"
        if isinstance(family.literal, Operation) or self._picks_a_row(family.literal, columns):
            ways, grouping = "1", ""
            found = by_value.setdefault(_summed(found, len(tested)), Sql(f"row_{len(by_value)}")) if tested else found
        elif self._picks_a_row(family.literal, {*columns, *new}):
            ways = "count(*)"
        return sql(
            "SELECT {number} AS family, {choice} AS choice, positives, negatives, {ways} AS ways FROM {found}{rest}",
            number=number,
            choice=Sql(choice),
            ways=Sql(ways),
            found=found,
            rest=Sql(join + grouping),
        )

    def _picks_a_row(self, atom: Atom, known: Collection[int]) -> bool:
        key = self.relations[atom.relation].primary_key
        return bool(key) and {column for column, term in atom.arguments if term in known}.issuperset(key)

    def values_between(self, body: Atomset, variable: int, examples: Sql, most: int) -> Step:
        """List a variable's values in the examples, as text and in order, or `most` that are evenly spread."""
        text, values = self._writer(body).select(body, (), self._individual())
        return Step(
            "thresholds",
            """
            SELECT min(value)::text
            FROM (SELECT value, ntile({most}) OVER (ORDER BY value) AS tile
                  FROM (SELECT DISTINCT value
                        FROM {examples} example, LATERAL (SELECT {value} AS value{text}) found) found) found
            GROUP BY tile ORDER BY tile
            """,
            most=most,
            examples=examples,
            value=Sql(values[variable].code),
            text=Sql(text),
        ).with_settings(**HASH_JOINS)

    def _individual(self) -> dict[int, Typed]:
        types = self.relations[self.key.relation].types
        return {at: Typed(f"example.k{at}", types[column]) for at, column in enumerate(self.key.columns)}

    def _writer(self, literals: Sequence[Any], outer: Mapping[int, Typed] | None = None) -> QueryWriter:
        """Make a writer in which the outer variables stand in a relation too, since a type depends on all columns."""
        outer = outer or self._individual()
        given = RelationSchema("", {f"v{variable}": value.type for variable, value in outer.items()})
        atom = Atom("", tuple((f"v{variable}", variable) for variable in outer))
        return QueryWriter({**self.relations, "": given}, self.sources, [atom, *literals])


def _answers(number: int, own: Mapping[int, Typed], text: str) -> Sql:
    """Write a part's answers for the examples that the parts before it leave, and then the examples that have some."""
    return sql(
        """
        part_{n} AS MATERIALIZED (SELECT DISTINCT {values} FROM example_{before} example{text}),
        example_{n} AS MATERIALIZED (
            SELECT * FROM example_{before}
            JOIN (SELECT individual, count(*) AS answers_{n} FROM part_{n} GROUP BY 1) counted USING (individual))
        """,
        n=number,
        before=number - 1,
        values=Sql(", ".join(["example.individual", *(f"{value.code} AS v{v}" for v, value in own.items())])),
        # Under LATERAL, a negation would be run once a row.
        text=Sql(f",{text.removeprefix(' FROM')}" if text.startswith(" FROM") else text),
    )


def _group(name: Sql, known: Sequence[int], owners: Sequence[set[int]], key_size: int) -> Sql:
    """Write the values that some variables take together, each with its numbers of tuples."""
    used = [number for number, own in enumerate(owners, 1) if not own.isdisjoint(known)]
    others = [f"answers_{number}" for number in range(1, len(owners) + 1) if number not in used]
    return sql(
        """
        {name} AS MATERIALIZED (
            SELECT {known}, row_number() OVER () AS tuple,
                   coalesce(sum(tuples) FILTER (WHERE positive), 0)::bigint AS positives,
                   coalesce(sum(tuples) FILTER (WHERE NOT positive), 0)::bigint AS negatives
            FROM (SELECT individual, positive, {key}, {tuples} AS tuples FROM example_{last}) example{parts}
            GROUP BY {known})
        """,
        name=name,
        known=Sql(", ".join(f"v{variable}" for variable in known)),
        key=Sql(", ".join(f"k{at} AS v{at}" for at in range(key_size))),
        tuples=Sql(" * ".join(others) or "1"),
        last=len(owners),
        parts=Sql("".join(f" JOIN part_{number} USING (individual)" for number in used)),
    )


def _summed(found: Sql, tested: int) -> Sql:
    """Sum the tuples by value, so that each value meets the constants once, however many rows have it."""
    return sql(
        "SELECT {values}, sum(positives)::bigint AS positives, sum(negatives)::bigint AS negatives "
        "FROM {found} GROUP BY {values}",
        values=Sql(", ".join(f"v{_TESTED + at}" for at in range(tested))),
        found=found,
    )
