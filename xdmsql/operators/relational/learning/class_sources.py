"""Where the class and the fold of each individual come from."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from xdmsql.compile.relational.atomsets import Atom, Atomset, atoms_in, bound_variables
from xdmsql.compile.relational.learning import decisions
from xdmsql.compile.relational.name_resolution import Resolver, column_named
from xdmsql.compile.relational.relations import NUMBER, domain, variable_types
from xdmsql.compile.units.unit_keys import ambiguous_name, may_be_ambiguous
from xdmsql.errors import InputError, counted, listed, located
from xdmsql.language.prolog import VARIABLE, Program, Term
from xdmsql.language.statement import Clause
from xdmsql.language.xpath import AxisStep, NameTest, Path, XPath
from xdmsql.operators.protocol import Context
from xdmsql.operators.relational.coverage_engine import CoverageEngine
from xdmsql.operators.relational.setting import Setting
from xdmsql.operators.units.class_items import read_classes, refuse_positions
from xdmsql.schema.layout import EXAMPLE
from xdmsql.schema.names import sql_name
from xdmsql.steps import Relation, Sql, sql

TRUTH_VALUES = ("false", "true")


@dataclass(frozen=True)
class _Value:
    name: str
    atomset: Atomset
    variable: int | None  # None where the value is whether the atomset holds

    def query(self, engine: CoverageEngine) -> Sql:
        if self.variable is None:
            return decisions.truth_by_key(self.atomset, engine.key, engine.relations, engine.sources)
        return decisions.values_by_key(self.atomset, self.variable, engine.key, engine.relations, engine.sources)


class ClassSource:
    """Reads each individual's class and fold: from a column, a predicate or another item."""

    def __init__(self, setting: Setting, context: Context, clause: Clause | None, fold: XPath | None) -> None:
        """Resolve the class and the fold. Without a CLASS-PARAM, no class is read."""
        self._setting, self._context = setting, context
        self._label = self._from_item = None
        self._otherwise = clause.get("otherwise") if clause else None
        if clause and "item" in clause.values:
            refuse_positions(clause, context)
            self._from_item = read_classes(clause, context)
        elif clause and "predicate" in clause.values:
            self._label = self._predicate(Program(clause["predicate"], clause.place))
        elif clause:
            self._label = self._column(clause["select"])
        self._fold = self._column(fold) if fold else None
        self.name: str = (clause and clause.get("name")) or (self._label.name if self._label else "class")
        self.is_truth = bool(self._label and self._label.variable is None)
        self.label_atoms, self.fold_atoms = (list(atoms_in(v.atomset if v else ())) for v in (self._label, self._fold))

    @property
    def is_number(self) -> bool:
        types = variable_types(self.label_atoms, self._setting.relations)
        return bool(self._label and self._label.variable in types and domain(types[self._label.variable]) == NUMBER)

    @property
    def wanted(self) -> list[tuple[str, list[str]]]:
        """The relations and columns that the class and the fold are read from."""
        return [(atom.relation, list(dict(atom.arguments))) for atom in (*self.label_atoms, *self.fold_atoms)]

    def units(self, engine: CoverageEngine) -> Relation:
        """Make the table of the individuals, with `id`, `unit`, `label`, `fold` and the key's values k0, k1, …"""
        runner, key = self._context.runner, engine.key
        labels, folds = (value.query(engine) if value else None for value in (self._label, self._fold))
        if self._from_item:
            match = self._from_item.match(decisions.unit_name(key), decisions.unit_type(key, engine.relations))
            labels = decisions.labels_by_key(self._from_item.table, match, engine.people, key)
        otherwise = TRUTH_VALUES[0] if self.is_truth else self._otherwise
        units = runner.run(decisions.units(engine.people, key, labels, otherwise, folds))
        if ambiguous := runner.fetch(decisions.ambiguous_units(units)):
            ((unit, what),) = ambiguous
            raise InputError(
                f"The individual {unit} of {key.relation} has several {what}. Choose a KEY with one row for each, "
                "or define the class as a predicate that holds or does not."
            )
        if self._from_item:
            self.refuse_shared_names(units)
        return units

    def refuse_shared_names(self, units: Relation) -> None:
        """Refuse a composite key whose parts, joined by commas, give two individuals one `unit`."""
        key = self._setting.key
        if not may_be_ambiguous(self._setting.relations[key.relation].types[column] for column in key.columns):
            return
        step = ambiguous_name(sql("SELECT unit FROM {units} unit", units=units), Sql("unit"), len(key.columns))
        if shared := self._context.runner.fetch(step):
            raise InputError(
                f"Several individuals of {key.relation} would go by the name {shared[0][0]}, since their keys have "
                "commas. Name a column that identifies them with --key TABLE.COLUMN."
            )

    def _column(self, path: XPath) -> _Value:
        key, relations = self._setting.key, self._setting.relations
        with path.blamed():
            name = "_".join(_names_on(path))
            others = [other for other, schema in relations.items() if sql_name(name) in schema.columns_by_folded_name]
            if others and key.relation not in others:
                raise InputError(
                    f"is outside the key relation {key.relation}: it is a column of {listed(others)}. "
                    'Make that the KEY, or define the class in BACKGROUND and name it by predicate="…".'
                )
            column = column_named(name, relations[key.relation])
            if column in key.columns:
                raise InputError(
                    f"is the key of {key.relation}, so each individual has its own. Choose another column, or name "
                    "the key's column in KEY."
                )
        variable = len(key.columns)
        return _Value(column, (Atom(key.relation, (*key.atom.arguments, (column, variable))),), variable)

    def _predicate(self, program: Program) -> _Value:
        """Resolve a class that is given as goals.

        Their variables stand for the key's columns in order, unless KEY names them. One more is the class.
        """
        setting, goals = self._setting, program.goals()
        size = len([column for column in setting.key.columns if column != EXAMPLE])
        names = list(dict.fromkeys([*setting.key_variables, *_variables_in(goals)]))
        if not names and size == 1 and not setting.example_at:  # a fact of a Prolog example, such as pos
            names = [EXAMPLE]
        with located(program.place):
            if not size <= len(names) <= size + 1:
                raise InputError(
                    f"The class {program.text} needs {counted(size, 'variable')} for the individual, and at most one "
                    "more for the class's value. Write _ for other arguments, or define it in BACKGROUND."
                )
            given = [*names[:size], EXAMPLE] if EXAMPLE in setting.key.columns else names[:size]
            resolver = Resolver(program, setting.relations, given, given[setting.example_at])
            atomset = resolver.atomset(goals)
            variable = resolver.variable(names[-1]) if len(names) > size else None
            if variable is not None and variable not in bound_variables(atomset):
                raise InputError(f"No atom gives {names[-1]} a value. Define the class in BACKGROUND.")
        return _Value(next((atom.relation for atom in atoms_in(atomset)), "class"), atomset, variable)


def _names_on(path: XPath) -> list[str]:
    steps = path.tree.steps if isinstance(path.tree, Path) and path.tree.start is None else ()
    names = [name for step in steps if (name := _plain_name(step))]
    if not steps or len(names) < len(steps):
        raise InputError('must name a column of the key relation. For more, use predicate="…" and BACKGROUND.')
    return names


def _plain_name(step: object) -> str | None:
    match step:
        case AxisStep("child" | "attribute", NameTest(str(name)), ()):
            return name
    return None


def _variables_in(terms: Sequence[Term]) -> Iterator[str]:
    for term in terms:
        if term.kind == VARIABLE and term.name != "_":
            yield term.name
        yield from _variables_in(term.arguments[1:] if term.name == ":" else term.arguments)
