"""What the relational operators share: the relations, the individuals, the background and the bias as written."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence, Set
from contextlib import AbstractContextManager
from datetime import datetime
from functools import cached_property
from itertools import combinations
from typing import Any

from xdmsql.compile.relational import background, element_relations, profiles
from xdmsql.compile.relational.atomsets import Atom, Atomset, Operation, atoms_in
from xdmsql.compile.relational.name_resolution import KnownAtoms, Resolver, column_named, relation_named
from xdmsql.compile.relational.query_text import individuals_query
from xdmsql.compile.relational.relations import Key, Relations, RelationSchema, Source
from xdmsql.compile.relational.table_relations import spanning_rows, table_relations, temporal_keys
from xdmsql.compile.relational.time import examples, ledgers
from xdmsql.compile.relational.time.key_paths import event_paths, wanted_by
from xdmsql.compile.relational.time.timeline import Timeline
from xdmsql.errors import InputError, LimitError, counted, listed, located
from xdmsql.language.prolog import Program
from xdmsql.language.statement import Clause
from xdmsql.operators.protocol import Context
from xdmsql.operators.relational.bias.key_bias import root_column
from xdmsql.operators.relational.bias.modes import Mode, read_mode
from xdmsql.operators.relational.coverage_engine import CoverageEngine
from xdmsql.operators.relational.individuals import key_column
from xdmsql.operators.relational.time.dated_classes import varies_in_time
from xdmsql.operators.relational.wording.readings import Wording
from xdmsql.readers.facts import MAX_PREDICATES
from xdmsql.schema.layout import EXAMPLE, DocumentLayout, ForeignKey, TabularLayout
from xdmsql.schema.names import sql_name
from xdmsql.steps import Sql

MAX_RELATIONS = 1000  # that one statement reads

# A stratum may derive the limit's number of facts, and more for large data. Its rounds grow with that limit too.
_FACTS_A_ROW = 20
_FACTS_A_ROUND = 500
_FEWEST_ROUNDS = 100

QueryOf = Callable[[Atomset, Key, Relations, Mapping[str, Source]], str]


class Setting:
    """A relational statement's SOURCE, KEY, BACKGROUND and BIAS, read and checked against the data's schema."""

    def __init__(
        self,
        statement: Clause,
        context: Context,
        *,
        learning: bool = False,
        sole_name: str = "",
        limit: int = 0,
        is_ledger: bool = False,
    ) -> None:
        """`sole_name` is what a single table goes by, in place of its item's name. `limit` replaces the context's.

        The key relation `is_ledger` if its rows are what the individuals did. A class in time finds that out itself.
        """
        self._context = context
        self._learning = learning
        self._limit = limit or context.limit
        self._source, key, rules = statement.one("SOURCE"), statement.one("KEY"), statement.find("BACKGROUND")
        self.bias = statement.find("BIAS") or Clause("BIAS", {}, (), statement.place)
        self._item = context.whole_item(self._source)
        self.relations = self._source_relations(key["relation"], sole_name)
        self.stored = set(self.relations)
        self.sizes: dict[str, int] = {}  # the rows of each relation's last copy
        self.timeline: Timeline | None = None  # where examples have moments
        self.until: datetime | None = None  # after which the copies hold nothing
        self.arrays = [(name, c) for name, one in self.relations.items() for c in one.types if c in one.ignored]
        for ignore in self.bias.all("IGNORE"):
            self._ignore(ignore)
        self.strata = background.read_background(Program(rules.text, rules.place), self.relations) if rules else []
        with located(key.place):
            self.key = self._key(relation_named(key["relation"].strip(), self.relations), key.get("column"))
        self._ledger_of: dict[str, str] = {}
        if is_ledger or (learning and varies_in_time(statement, context) and self._key_repeats()):
            self._set_individuals_apart()
        self.key_variables = [name.strip() for name in key.get("variable", "").split(",") if name.strip()]
        name, several = sql_name(self.key.relation), len(self.key.columns) > 1
        self.key_types = [
            sql_name(f"{name}_{sql_name(column)}") if several and column != EXAMPLE else name
            for column in self.key.columns
        ]
        if len(set(self.key_types)) < len(self.key_types):  # long names were cut
            self.key_types = [f"key_{number}" for number in range(1, len(self.key_types) + 1)]
        self.example_at = self.key.columns.index(EXAMPLE) if EXAMPLE in self.key.columns else 0
        if self.example_at:
            self.key_types = [name, "example"]
        elif learning:
            self._link_key()
        if types := key.get("types"):
            self._name_key_types([sql_name(name.strip()) for name in types.split(",")], key)
        self.modes: list[Mode] = [self.read_mode(m.text, m) for m in self.bias.all("MODE")]
        self._public = background.public_sources(self.strata, self.relations)

    @property
    def identity(self) -> bool:
        return bool(self.bias.get("identity") == "YES")

    @cached_property
    def wording(self) -> Wording:
        return Wording(self.relations, self.key, self.key_variables)

    def resolver(self, program: Program, known: KnownAtoms | None = None) -> Resolver:
        """Make a resolver for goals in which the key has the variables of the `wording`."""
        names = self.wording.key_variables
        return Resolver(program, self.relations, names, names[self.example_at], known)

    def read_mode(self, text: str, clause: Clause) -> Mode:
        program = Program(text, clause.place)
        key_type = self.key_types[self.example_at]
        return read_mode(program, self.relations, key_type, clause.get("max-uses"), clause.get("max-constants", 0))

    def engine(self, wanted: Iterable[tuple[str, Iterable[str]]]) -> CoverageEngine:
        """Copy what is needed of each wanted relation, all at one moment, and derive the background from that."""
        columns: dict[str, set[str]] = {self.key.relation: set(self.key.columns)}
        for name, used in wanted:
            columns.setdefault(name, set()).update(used)
        strata = background.strata_for(self.strata, columns)
        for atom in (atom for stratum in strata for rule in stratum.rules for atom in atoms_in(rule.body)):
            columns.setdefault(atom.relation, set()).update(column for column, _ in atom.arguments)
        runner = self._context.runner
        work = self.copies((name, used) for name, used in columns.items() if name in self.stored)
        rows = max((self.sizes[name] for name in work), default=0)
        rows = self.derive(strata, self.relations, work, rows)
        engine = CoverageEngine(runner, self.relations, work, self.key, rows, self._limit, learning=self._learning)
        for name, full in engine.profile.full.items():
            self.relations[name].full = full
        people = f"{counted(engine.people.rows, 'individual')} of {self.key.relation}, by {', '.join(self.key.columns)}"
        self._context.note(f"Counted {people}." if engine.people.rows else f"Warning: {self.key.relation} is empty.")
        self._note_missing_keys(engine)
        return engine

    def reading(self, relations: Collection[str]) -> AbstractContextManager[None]:
        """Open a block that sees the source's own rows of some relations at one moment."""
        return self._context.reading(self._source, [self._ledger_of.get(name, name) for name in relations])

    def copies(self, wanted: Iterable[tuple[str, Iterable[str]]]) -> dict[str, Source]:
        """Copy columns of stored relations to work tables, with those that date them, and rewind them to `until`."""
        runner, timeline, key, wanted = self._context.runner, self.timeline, self.key, list(wanted)
        if timeline and self.until and key.relation in self.stored:
            paths = event_paths(timeline, self.relations, self.stored)
            wanted += (key.relation, key.columns), *wanted_by(key.relation, paths, timeline)
        if timeline:
            wanted += timeline.wanted(name for name, _ in wanted)
        columns: dict[str, set[str]] = {}
        for name, used in wanted:
            columns.setdefault(name, set()).update(used)
        stored = [relation for name, relation in self.relations.items() if name in columns]
        if len(stored) > MAX_RELATIONS:
            raise LimitError(
                f"The search would read {len(stored):,} relations, and the limit is {MAX_RELATIONS:,}. "
                "Write modes for those that matter, or select a part of the data first."
            )
        work = {}
        copies = {one.name: profiles.work_copy(one, [c for c in one.types if c in columns[one.name]]) for one in stored}
        with self.reading(list(copies)):
            steps = {name: step.kept() for name, (step, _) in copies.items()}
            if len(steps) > 1:
                for step in steps.values():
                    step.with_work(step.work or self._context.estimated_rows(step.query()))
            largest_first = sorted(steps, key=lambda name: -steps[name].work)
            tables = dict(zip(largest_first, runner.run_all([steps[name] for name in largest_first]), strict=True))
            for name, (_, names) in copies.items():
                work[name], self.sizes[name] = Source(tables[name].code, names), tables[name].rows
            self._note_spanning_rows(work.keys())
        return self._rewound(work, timeline, self.until) if timeline and self.until else work

    def _rewound(self, work: Mapping[str, Source], timeline: Timeline, until: datetime) -> dict[str, Source]:
        rewound = dict(work)
        for name in sorted(work, key=lambda name: name != self.key.relation):
            # Rows are dated by their parents as those are, and undated ones go with their individuals.
            sources = work if timeline.is_dated(name) or name == self.key.relation else {**rewound, name: work[name]}
            if step := examples.rewound(timeline, name, self.key, self.relations, sources, until):
                table = self._context.runner.run(step)
                rewound[name], self.sizes[name] = Source(table.code, work[name].columns), table.rows
        return rewound

    def _note_spanning_rows(self, read: Set[str]) -> None:
        """Count the rows that a temporal foreign key joins to only one of several periods."""
        layout = self._item.layout
        if not isinstance(layout, TabularLayout):
            return
        for table, key in temporal_keys(layout):
            if read >= {table.name, key.table} or len(layout.tables) == 1:
                ((rows,),) = self._context.runner.fetch(spanning_rows(layout, table, key))
                if rows:
                    self._context.note(
                        f"Warning: in {counted(rows, 'row')} of {table.name}, {key.columns[-1]} spans several periods "
                        f"of {key.table}. Such a row joins only the first."
                    )

    def _note_missing_keys(self, engine: CoverageEngine) -> None:
        """Count the rows that are no individual, and those that name none."""
        columns = [(self.key.relation, column) for column in self.key.columns]
        for name in (name for name in engine.sources if name != self.key.relation):
            keys = [key for key in self.relations[name].foreign_keys if key.table == self.key.relation]
            columns += ((name, column) for key in keys for column in key.columns)
        nulls = engine.profile.nulls
        if rows := [f"{counted(nulls[one], 'row')} of {one[0]} without {one[1]}" for one in columns if one in nulls]:
            self._context.note(f"A null key leads to no individual: {listed(dict.fromkeys(rows))}.")

    def derive(
        self, strata: Sequence[background.Stratum], relations: Relations, work: dict[str, Source], rows: int
    ) -> int:
        """Add the strata's predicates to `work`. `rows` and the result are the size of its largest table."""
        for stratum in strata:
            rounds = max(self._limit // _FACTS_A_ROUND, _FEWEST_ROUNDS)
            most = background.Allowance(self._limit + _FACTS_A_ROW * rows, rounds)
            step = background.derived_facts(stratum, relations, work, most)
            table = self._context.runner.run(step.refusing_with(self._too_much(stratum, most)).kept())
            work |= background.stratum_sources(stratum, relations, table.code)
            rows = max(rows, table.rows)
        return rows

    def origins(self, predicate: str) -> dict[str, tuple[str, str]]:
        """Find the stored column that each argument of a background predicate takes its values from, if any."""
        origins: dict[str, tuple[str, str]] = {}
        stratum = next(stratum for stratum in self.strata if predicate in stratum.predicates)
        for rule in (rule for rule in stratum.rules if rule.predicate == predicate):
            atoms = [atom for atom in rule.body if isinstance(atom, Atom) and atom.relation not in stratum.predicates]
            for name, argument in zip(self.relations[predicate].types, rule.head, strict=True):
                for relation, column in ((a.relation, c) for a in atoms for c, term in a.arguments if term == argument):
                    own = root_column(self.relations, relation, column)
                    if origin := own if relation in self.stored else self.origins(relation).get(column):
                        origins.setdefault(name, origin)
        return origins

    def example_heads(self) -> set[str]:
        """Find the predicates that head the clauses of a Prolog file of examples."""
        examples = self.relations.get("example")
        has_examples = any(EXAMPLE in one.types for one in self.relations.values())
        if not (has_examples and examples and examples.own and "class" in examples.types):
            return set()
        query = profiles.combinations(Source(examples.own.code, examples.own_columns), ["class"], [], 1, MAX_PREDICATES)
        ((heads,),) = self._context.runner.fetch(profiles.side_by_side("heads", [query]))
        return {name for (name,) in heads} & self.stored

    def as_counted(self, atomset: Atomset) -> Atomset:
        """Under object identity, add to an atomset that each two variables of one type differ."""
        if not self.identity:
            return atomset
        types: dict[int, set[object]] = {}
        for atom in (self.key.atom, *(literal for literal in atomset if isinstance(literal, Atom))):
            for column, term in atom.arguments:
                if isinstance(term, int):
                    types.setdefault(term, set()).update(self._types_of(atom.relation, column))
        pairs = (pair for pair in combinations(sorted(types), 2) if types[pair[0]] & types[pair[1]])
        return (*atomset, *(Operation("<>", pair) for pair in pairs if pair[1] >= len(self.key.columns)))

    def sql(self, atomset: Atomset, write: QueryOf = individuals_query) -> str:
        """Write a query on the user's own tables for the individuals that an atomset covers."""
        used: dict[str, dict[str, Any]] = {}
        for atom in (self.key.atom, *atoms_in(atomset)):
            used.setdefault(atom.relation, {}).update(atom.arguments)
        parts = ((name, self.relations[name].public_part) for name in used)
        tables = {name: part(used[name]) if part else self._public[name] for name, part in parts}
        query = write(atomset, self.key, self.relations, tables)
        names = [self.key.relation, *(atom.relation for atom in atoms_in(atomset))] if self.strata else []
        definitions = background.public_definitions(self.strata, names, self.relations, self._public)
        return str(Sql(f"WITH {', '.join(definitions)} {query}" if definitions else query))

    def _name_key_types(self, names: list[str], key: Clause) -> None:
        if len(names) != len(set(self.key.columns) - {EXAMPLE}):
            raise InputError(f"KEY needs one of its types for each of {', '.join(self.key.columns)}.", key.place)
        self.key_types = [*names, "example"] if EXAMPLE in self.key.columns else names

    def _key_repeats(self) -> bool:
        own = self.relations[self.key.relation]
        if not own.own or EXAMPLE in own.types or (own.primary_key and set(own.primary_key) <= set(self.key.columns)):
            return False
        with self.reading([own.name]):
            return bool(self._context.runner.fetch(ledgers.repeated_key(own, self.key).kept()))

    def _set_individuals_apart(self) -> None:
        """Make the key's values a relation, so that the rows which have them are dated like those of any other."""
        individuals, ledger = ledgers.set_apart(self.relations, self.key)
        self.relations |= {ledger.name: ledger, individuals.name: individuals}
        self.stored.add(individuals.name)
        self._ledger_of[individuals.name], self.key = ledger.name, Key(individuals.name, self.key.columns)

    def _link_key(self) -> None:
        """Where the individuals are rows of other tables, or tuples of them, take those tables as their types."""
        own = self.relations[self.key.relation]
        if own.name not in self.stored:
            own.foreign_keys = tuple(
                ForeignKey((name,), table, (column,))
                for name, (table, column) in self.origins(own.name).items()
                if self.relations[table].primary_key == (column,)
            )
        tables = [root_column(self.relations, own.name, column)[0] for column in self.key.columns]
        if own.name not in tables and (len(tables) > 1 or own.name not in self.stored):
            self.key_types = list(map(sql_name, tables))

    def _types_of(self, relation: str, column: str) -> set[object]:
        if self.bias.all("MODE"):
            if relation == self.key.relation and column in self.key.columns:
                return {self.key_types[self.key.columns.index(column)]}
            if modes := [mode for mode in self.modes if mode.relation == relation and column in mode.variables]:
                return {mode.variables[column][1] for mode in modes}
        return {root_column(self.relations, relation, column)}

    @staticmethod
    def _too_much(stratum: background.Stratum, most: background.Allowance) -> LimitError:
        if rule := stratum.inventing_rule:
            return LimitError(
                f"Deriving {rule.predicate} may never end: it passes the limit of {most.facts:,} facts (or matches in "
                f"one round), {most.rounds:,} rounds or {background.MAX_DIGITS} digits a number. "
                "Bound its recursion with a comparison such as N < 10, or raise the limit with --limit.",
                rule.place,
            )
        return LimitError(
            f"Deriving {stratum.predicates[0]} passes the limit of {most.facts:,} facts. "
            "Narrow its rules, or raise the limit with --limit.",
            stratum.rules[-1].place,
        )

    def _source_relations(self, key: str, sole_name: str) -> dict[str, RelationSchema]:
        item, runner = self._item, self._context.runner
        if not isinstance(item.layout, DocumentLayout):
            return table_relations(item.layout, sole_name or item.name, item.views)
        rows = element_relations.element_rows(item.layout)
        nesting = runner.fetch(element_relations.nesting(item.layout).kept())
        elements = element_relations.Elements(item.layout, nesting, key)
        return {
            relation.name: relation.schema(rows, item.views[""], runner.fetch(relation.value_types(rows).kept())[0])
            for relation in map(elements.relation, elements.names)
        }

    def _ignore(self, clause: Clause) -> None:
        table, _, column = clause["column"].strip().rpartition(".")
        with located(clause.place):
            if not table and len(self.relations) > 1:
                raise InputError(f'IGNORE column="{column}" needs its table, as in customer.email.')
            relation = relation_named(table, self.relations) if table else next(iter(self.relations.values()))
            relation.ignored.add(column := column_named(column, relation))
            self.arrays = [one for one in self.arrays if one != (relation.name, column)]

    def _key(self, relation: RelationSchema, given: str | None) -> Key:
        columns = [column_named(name.strip(), relation) for name in given.split(",")] if given else relation.primary_key
        columns = columns or [key_column(relation, self._source, self._context)]
        return Key(relation.name, tuple(dict.fromkeys([*columns, EXAMPLE] if EXAMPLE in relation.types else columns)))
