"""The step that fills the shapes of Boolean rules with items, by joining links between pairs of literals."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import combinations, product

from xdmsql.compile.association.boolean_links import Use
from xdmsql.compile.association.formulas import AND, NOT, Atom, Formula
from xdmsql.compile.association.rule_shapes import Literal, interchangeable, literals
from xdmsql.steps import HASH_JOINS, Relation, Sql, Step, all_of, joined, refuse_above, sql, union_all

Variable = tuple[str, int]  # its side, and its number there


@dataclass(frozen=True)
class CandidateSpace:
    links: Relation
    related: Relation  # pairs of items, one and other, that no rule has both of
    confidence: Fraction
    prunes: bool


@dataclass(frozen=True)
class _Link:
    one: Variable
    other: Variable
    uses: tuple[str, ...]  # the columns of the links that must be true


def candidates(
    rules: Sequence[tuple[Formula, Formula]], numbers: Mapping[Formula, int], space: CandidateSpace, most: int
) -> Step:
    """List the rules that can meet support and confidence, as far as pairs tell. `numbers` number the shapes."""
    queries = (
        sql("({ways})", ways=joined("\nUNION\n", (_filled(body, head, links, numbers, space) for links in ways)))
        for body, head in rules
        for ways in [_ways_to_link(literals(body), literals(head), prunes=space.prunes)]
    )
    return Step(
        "candidates",
        "SELECT * FROM (SELECT row_number() OVER () AS id, * FROM ({queries}) rule) rule WHERE {fits}",
        queries=union_all(queries),
        fits=refuse_above(Sql("id"), most),
    ).with_settings(**HASH_JOINS)


def capped_uses(rules: Sequence[tuple[Formula, Formula]]) -> set[Use]:
    """List the uses of links that these shapes need, and of which a literal has only so many."""
    return {
        (use, negated[link.one], negated[link.other])
        for body, head in rules
        for negated in [_negations(body, head)]
        for links in _ways_to_link(literals(body), literals(head), prunes=True)
        for link in links
        for use in link.uses
        if use in ("in_body", "in_head", "exception")
    }


def _negations(body: Formula, head: Formula) -> dict[Variable, bool]:
    return {
        (name, one.variable): one.negated for name, side in (("body", body), ("head", head)) for one in literals(side)
    }


def _ways_to_link(body: list[Literal], head: list[Literal], *, prunes: bool) -> Iterator[list[_Link]]:
    """Each literal of the body is linked to all of the head, unless it is an exception to an item beside it."""

    def choices(one: Literal) -> Iterator[list[_Link]]:
        variable = ("body", one.variable)
        across = [_Link(variable, ("head", other.variable), _uses(one, other, len(body) + len(head))) for other in head]
        beside = [item for item in body if item.is_plain] if prunes and one.negated else []
        if not beside:
            yield across
        for item in beside:
            yield [_Link(("body", item.variable), variable, ("exception",))]
            yield [_Link(("body", item.variable), variable, ("excludes",)), *across]

    together = [
        _Link((name, one.variable), (name, other.variable), ("frequent",))
        for name, side in (("body", body), ("head", head))
        for one, other in combinations([literal for literal in side if literal.is_plain], 2)
    ]
    for chosen in product(*map(choices, body)):
        yield [*together, *(link for links in chosen for link in links)]


def _uses(body: Literal, head: Literal, size: int) -> tuple[str, ...]:
    if body.is_plain and head.is_plain:
        return ("crosses",)
    if size == 2:
        return ("bears",)
    return tuple(use for use, literal in (("in_body", body), ("in_head", head)) if not literal.is_plain)


def _filled(
    body: Formula, head: Formula, links: list[_Link], numbers: Mapping[Formula, int], space: CandidateSpace
) -> Sql:
    sides = {"body": body, "head": head}
    negated = _negations(body, head)
    items: dict[Variable, str] = {}
    conditions = []
    for n, link in enumerate(links):
        conditions += [*(f"l{n}.{use}" for use in link.uses), *([f"l{n}.part = l0.part"] if n else [])]
        for end, variable in (("one", link.one), ("other", link.other)):
            conditions.append(f"{'' if negated[variable] else 'NOT '}l{n}.{end}_negated")
            if items.setdefault(variable, f"l{n}.{end}") != f"l{n}.{end}":
                conditions.append(f"l{n}.{end} = {items[variable]}")
    conditions += [f"{items[name, a]} < {items[name, b]}" for name in sides for a, b in interchangeable(sides[name])]
    joint = {(link.one, link.other): f"l{n}.joint" for n, link in enumerate(links)}
    apart = [(a, b) for a, b in combinations(items, 2) if (a, b) not in joint and (b, a) not in joint]
    unlinked = [(items[a], items[b]) for a, b in apart]
    conditions += [f"{one} <> {other}" for one, other in unlinked]
    conditions += [f"({items[a]}_choice = {items[b]}_choice) IS NOT TRUE" for a, b in apart if a[0] != b[0]]
    unrelated = "NOT EXISTS (SELECT FROM {related} pair WHERE pair.one = {one} AND pair.other = {other})"
    return sql(
        """
        SELECT l0.part, {body_shape} AS body_shape, ARRAY[{body}] AS body, {head_shape} AS head_shape,
               ARRAY[{head}] AS head
        FROM {links}
        WHERE {conditions}
        """,
        body_shape=numbers[body],
        head_shape=numbers[head],
        links=joined(", ", (sql("{links} l{n}", links=space.links, n=n) for n in range(len(links)))),
        conditions=all_of(
            [
                *map(Sql, conditions),
                _may_suffice(body, head, joint, space.confidence),
                *(
                    sql(unrelated, related=space.related, one=Sql(a), other=Sql(b))
                    for a, b in unlinked
                    if space.related.rows
                ),
            ]
        ),
        **{
            name: Sql(", ".join(items[variable] for variable in sorted(items) if variable[0] == name)) for name in sides
        },
    )


def _may_suffice(body: Formula, head: Formula, joint: Mapping[tuple[Variable, Variable], str], least: Fraction) -> Sql:
    """Compares a bound on the rule's count with the support, and with the body's count where the links have that."""
    most = _bound(body, lambda b: _bound(head, lambda h: joint.get((("body", b), ("head", h)), "NULL::bigint")))
    size = len(literals(body))
    both = joint.get((("body", 0), ("body", 1))) if size == 2 else None
    body_count = joint[("body", 0), ("head", 0)].replace("joint", "one_count") if size == 1 else both or "0"
    # Rounding may let a rule through, which is then counted exactly, and never holds one back.
    return sql(
        "{most} >= greatest(l0.min_count, floor({body} * {confidence}::float8 * 0.999999))",
        most=Sql(most),
        body=Sql(body_count),
        confidence=float(least),
    )


def _bound(side: Formula, of_variable: Callable[[int], str]) -> str:
    """Bound a side's count by its variables'. `least` passes over a NULL, which stands for what is not known."""
    if isinstance(side, Atom):
        return of_variable(int(side.item))
    parts = [_bound(part, of_variable) for part in side.parts]
    if side.connective == NOT:
        return parts[0]
    return f"least({', '.join(parts)})" if side.connective == AND else f"({' + '.join(parts)})"
