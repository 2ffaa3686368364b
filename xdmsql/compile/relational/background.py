"""Background knowledge: Datalog with arithmetic, stratified negation and recursion."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from graphlib import TopologicalSorter

from xdmsql.compile.relational.atomsets import (
    Atom,
    Atomset,
    Expression,
    Negation,
    Operation,
    atoms_in,
    bound_variables,
    independent_parts,
    variables,
)
from xdmsql.compile.relational.name_resolution import Resolver, relation_named
from xdmsql.compile.relational.query_text import QueryWriter, Typed, as_type, expression_code
from xdmsql.compile.relational.relations import Relations, RelationSchema, Source, common_type, variable_types
from xdmsql.errors import Place, located
from xdmsql.language.prolog import COMPARISONS, COMPOUND, SYMBOL, Clause, Program, Term
from xdmsql.schema.graph_closure import reachable
from xdmsql.schema.layout import EXAMPLE
from xdmsql.schema.names import sql_name
from xdmsql.steps import Sql, Step, all_of, identifier, refuse_above

MAX_DIGITS = 100  # of a number that a recursion computes


@dataclass(frozen=True)
class Allowance:
    """The most facts and rounds that deriving one stratum may take."""

    facts: int  # also of the matches in one round, repeats included
    rounds: int


@dataclass(frozen=True)
class Rule:
    predicate: str
    head: tuple[Expression, ...]
    body: Atomset
    place: Place | None


@dataclass(frozen=True)
class Stratum:
    """A stratum is one predicate, or several that depend on each other, with their rules."""

    predicates: tuple[str, ...]
    rules: tuple[Rule, ...]

    @property
    def needs(self) -> set[str]:
        return {atom.relation for rule in self.rules for atom in atoms_in(rule.body)} - set(self.predicates)

    def recursive_atoms(self, rule: Rule) -> int:
        return sum(atom.relation in self.predicates for atom in atoms_in(rule.body))

    @property
    def inventing_rule(self) -> Rule | None:
        """A recursive rule that computes new values, if there is one. Otherwise the recursion is sure to end."""
        computing = (rule for rule in self.rules if any(isinstance(argument, Operation) for argument in rule.head))
        return next((rule for rule in computing if self.recursive_atoms(rule)), None)


def read_background(program: Program, relations: dict[str, RelationSchema]) -> list[Stratum]:
    """Read a program into strata, each after those that it needs, and add its predicates to `relations`."""
    clauses: dict[str, list[tuple[Term, Clause]]] = {}
    for clause in program.clauses():
        if head := clause.head:
            _declare(program, head, relations, clauses)
            clauses.setdefault(head.name, []).append((head, clause))
    uses = {
        name: {used for _, c in own for used in _names_used(program, c.body, relations)}
        for name, own in clauses.items()
    }
    reach = {name: reachable([name], lambda user: uses.get(user, ())) for name in clauses}
    groups = {
        name: tuple(o for o in clauses if o == name or (o in reach[name] and name in reach[o])) for name in clauses
    }
    needs = {
        group: {groups[u] for name in group for u in uses[name] if u in groups} - {group} for group in groups.values()
    }
    strata = []
    for group in TopologicalSorter({group: sorted(needed) for group, needed in needs.items()}).static_order():
        if any(EXAMPLE in relations[used].types for used in reach[group[0]]):
            for name in group:
                relations[name].types[EXAMPLE] = "text"
        strata.append(_stratum(program, group, [pair for name in group for pair in clauses[name]], relations))
    return strata


def _declare(program: Program, head: Term, relations: dict[str, RelationSchema], defined: Mapping[str, object]) -> None:
    if head.kind not in (COMPOUND, SYMBOL) or head.name in (*COMPARISONS, "not", ",") or not head.arguments:
        raise program.error(head, "A clause starts with a predicate and its arguments, as in closed(C) :- ….")
    if head.name not in defined:
        if any(sql_name(name) == sql_name(head.name) for name in relations):
            raise program.error(head, f"{head.name} is a relation already. Give the predicate another name.")
        relations[head.name] = RelationSchema(head.name, {f"arg{n}": "text" for n in range(1, len(head.arguments) + 1)})
    if (arity := len(relations[head.name].types)) != len(head.arguments):
        raise program.error(head, f"{head.name} has {arity} arguments in an earlier clause. Use another name.")


def _names_used(program: Program, goals: Iterable[Term], relations: Relations) -> Iterator[str]:
    for goal in goals:
        if goal.name in ("not", ","):
            yield from _names_used(program, goal.arguments, relations)
        elif goal.kind in (COMPOUND, SYMBOL) and goal.name not in COMPARISONS:
            with located(program.place_of(goal.at)):
                yield relation_named(goal.name, relations).name


def _stratum(
    program: Program, group: tuple[str, ...], clauses: list[tuple[Term, Clause]], relations: Relations
) -> Stratum:
    """Types flow from the rules that start a recursion, and widen until all rules agree."""
    seen: dict[str, list[set[str]]] = {}
    while True:
        before = {name: dict(relations[name].types) for name in seen}
        rules = []
        for head, clause in clauses:
            if all(used in seen for used in _names_used(program, clause.body, relations) if used in group):
                rules.append(rule := _rule(program, head, clause, relations))
                negations = (literal for literal in rule.body if isinstance(literal, Negation))
                if any(atom.relation in group for atom in atoms_in(negations)):
                    raise _unstratified(program, head)
                values = {v: Typed("", kind) for v, kind in variable_types(atoms_in(rule.body), relations).items()}
                kinds = seen.setdefault(head.name, [set() for _ in rule.head])
                with located(rule.place):
                    for known, argument in zip(kinds, rule.head, strict=True):
                        known.add(expression_code(argument, values).type)
                relations[head.name].types.update(zip(relations[head.name].types, map(common_type, kinds), strict=True))
        if before == {name: relations[name].types for name in seen}:
            break
    for head, clause in clauses:  # also those that never became rules
        negated = _names_used(program, (goal for goal in clause.body if goal.name == "not"), relations)
        if set(negated) & set(group):
            raise _unstratified(program, head)
    if missing := next((head for head, _ in clauses if head.name not in seen), None):
        fault = f"{missing.name} can never hold: each of its clauses needs it. Add one that does not."
        raise program.error(missing, fault)
    return Stratum(group, tuple(rules))


def _unstratified(program: Program, head: Term) -> Exception:
    return program.error(head, f"{head.name} depends on its own negation, so it is not stratified. Break that cycle.")


def _rule(program: Program, head: Term, clause: Clause, relations: Relations) -> Rule:
    resolver = Resolver(program, relations, [EXAMPLE] if EXAMPLE in relations[head.name].types else [])
    body = resolver.atomset(clause.body)
    arguments = [resolver.defined(resolver.expression(argument)) for argument in head.arguments]
    if EXAMPLE in relations[head.name].types:
        arguments.append(example := resolver.variable(EXAMPLE))
        if example not in bound_variables(body):  # it holds in every interpretation
            body = (Atom("example", (("id", example),)), *body)
    for argument in arguments:
        resolver.check_bound(argument, bound_variables(body), head)
    return Rule(head.name, tuple(arguments), body, program.place_of(head.at))


def stratum_rows(
    stratum: Stratum, relations: Relations, sources: Mapping[str, Source], watched: Allowance | None = None
) -> str:
    """Write a query for a stratum's facts, perhaps with repeats. `predicate` numbers the one that a row belongs to.

    A `watched` recursion also gives one row a round, whose `predicate` counts down from -1.
    """
    within = {**sources, **stratum_sources(stratum, relations, "known")}
    starts, steps = list[str](), list[str]()
    for rule in stratum.rules:
        with located(rule.place):
            (steps if stratum.recursive_atoms(rule) else starts).append(_rule_query(rule, stratum, relations, within))
    start, step = " UNION ALL ".join(starts), " UNION ALL ".join(steps)
    columns = _column_list(stratum, relations)
    if not steps:
        return f"SELECT * FROM ({start}) fact ({columns})"
    known = "known AS (TABLE fact)"
    if watched:
        fits = refuse_above(Sql("so_far"), watched.facts).code
        step = (
            f"SELECT {columns} FROM (SELECT *, row_number() OVER () AS so_far FROM ({step}) step ({columns})) step "
            f"WHERE {fits}"
        )
    if all(stratum.recursive_atoms(rule) <= 1 for rule in stratum.rules):
        if watched:
            nulls = ", ".join(f"NULL::{relations[owner].types[c]}" for _, owner, c in _columns(stratum, relations))
            known = "latest AS (TABLE fact), known AS (SELECT * FROM latest WHERE predicate >= 0)"
            start += f" UNION ALL SELECT -1, {nulls}"
            step += f" UNION ALL SELECT predicate - 1, {nulls} FROM latest WHERE predicate < 0 AND EXISTS (TABLE known)"
        return f"WITH RECURSIVE fact ({columns}) AS (({start}) UNION (WITH {known} {step})) TABLE fact"
    # A recursive query sees only its last round, and these rules join facts of different rounds. So each round
    # repeats all that is known, until one adds nothing.
    return (
        f"WITH RECURSIVE fact ({columns}) AS ((SELECT DISTINCT * FROM ({start}) fact ({columns})) UNION ALL "
        f"(WITH {known}, grown AS (TABLE known UNION ({step})) "
        "SELECT * FROM grown WHERE (SELECT count(*) FROM grown) > (SELECT count(*) FROM known))) TABLE fact"
    )


def stratum_sources(stratum: Stratum, relations: Relations, table: str) -> dict[str, Source]:
    """Say where each of a stratum's predicates is found within a table of `stratum_rows`."""
    shared = len(stratum.predicates) > 1
    return {
        predicate: Source(
            f"(SELECT * FROM {table} WHERE predicate = {number})" if shared else table,
            {column: name for name, owner, column in _columns(stratum, relations) if owner == predicate},
        )
        for number, predicate in enumerate(stratum.predicates)
    }


def derived_facts(stratum: Stratum, relations: Relations, sources: Mapping[str, Source], most: Allowance) -> Step:
    """Derive a stratum's distinct facts, and fail as soon as they pass the allowance."""
    limits = [refuse_above(Sql("so_far"), most.facts)]
    if stratum.inventing_rule:
        limits.append(refuse_above(Sql("-predicate"), most.rounds))
        for name, owner, column in _columns(stratum, relations):
            if relations[owner].types[column] in ("numeric", "double precision"):
                limits.append(refuse_above(Sql(f"coalesce(length({name}::numeric::text), 0)"), MAX_DIGITS))
    return Step(
        f"background_{sql_name(stratum.predicates[0])}",
        """
        SELECT DISTINCT {columns} FROM (SELECT *, row_number() OVER () AS so_far FROM ({rows}) fact) fact
        WHERE CASE WHEN {fits} THEN predicate >= 0 END
        """,
        columns=Sql(_column_list(stratum, relations)),
        rows=Sql(stratum_rows(stratum, relations, sources, most if stratum.inventing_rule else None)),
        fits=all_of(limits),
    )


def public_name(stratum: Stratum) -> str:
    return identifier(sql_name(f"background_{stratum.predicates[0]}")).code


def strata_for(strata: Sequence[Stratum], names: Iterable[str]) -> list[Stratum]:
    """Select the strata that the named relations need, in their order."""
    needed, found = set(names), []
    for stratum in reversed(strata):
        if needed & set(stratum.predicates):
            needed |= stratum.needs
            found.append(stratum)
    return found[::-1]


def public_sources(strata: Sequence[Stratum], relations: Relations) -> dict[str, Source]:
    """Say how users' SQL reaches each relation, once it starts with the `public_definitions`."""
    sources = {name: relation.public for name, relation in relations.items() if relation.public}
    for stratum in strata:
        sources |= stratum_sources(stratum, relations, public_name(stratum))
    return sources


def public_definitions(
    strata: Sequence[Stratum], names: Iterable[str], relations: Relations, sources: Mapping[str, Source]
) -> list[str]:
    """Write the common table expressions that the named relations need."""
    return [
        f"{public_name(stratum)} AS (SELECT DISTINCT * FROM ({stratum_rows(stratum, relations, sources)}) fact)"
        for stratum in strata_for(strata, names)
    ]


def _columns(stratum: Stratum, relations: Relations) -> Sequence[tuple[str, str, str]]:
    """List the columns of a stratum's table, each as its name there, its predicate, and its name in that."""
    return [
        (f"{column.strip('_')}{f'_of_{number}' if number else ''}", predicate, column)
        for number, predicate in enumerate(stratum.predicates)
        for column in relations[predicate].types
    ]


def _column_list(stratum: Stratum, relations: Relations) -> str:
    return ", ".join(["predicate", *(name for name, _, _ in _columns(stratum, relations))])


def _rule_query(rule: Rule, stratum: Stratum, relations: Relations, sources: Mapping[str, Source]) -> str:
    wanted = {variable for argument in rule.head for variable in variables(argument)}
    parts = independent_parts(rule.body, ())
    joined = [literal for part in parts if wanted & bound_variables(part) for literal in part]
    tested = [literal for part in parts if not wanted & bound_variables(part) for literal in part]
    text, values = QueryWriter(relations, sources, rule.body).select(joined, tested, {})
    own = dict(zip(relations[rule.predicate].types, rule.head, strict=True))
    outputs = [str(stratum.predicates.index(rule.predicate))]
    for _, predicate, column in _columns(stratum, relations):
        kind = relations[predicate].types[column]
        value = as_type(expression_code(own[column], values), kind) if predicate == rule.predicate else "NULL"
        outputs.append(f"{value}::{kind}" + (' COLLATE "default"' if kind == "text" else ""))
    return f"SELECT {', '.join(outputs)}{text}"
