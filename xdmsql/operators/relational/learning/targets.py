"""Learning the definitions of relations: the examples of a TARGET, and the bias that suits them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from lxml import etree

from xdmsql.compile.relational.name_resolution import relation_named
from xdmsql.compile.relational.relations import RelationSchema
from xdmsql.errors import InputError, located
from xdmsql.language.grammar import Attribute, Element
from xdmsql.language.prolog import written_symbol
from xdmsql.language.statement import Clause, set_attribute, set_text
from xdmsql.language.values import TEXT
from xdmsql.operators.protocol import Context
from xdmsql.operators.relational.bias.automatic_bias import Wanted, adopt_modes, is_linked, private_columns
from xdmsql.operators.relational.bias.key_bias import root_column
from xdmsql.operators.relational.bias.type_bias import MAX_LITERALS, ColumnTypes
from xdmsql.operators.relational.column_profile import Column
from xdmsql.operators.relational.coverage_engine import CoverageEngine
from xdmsql.operators.relational.setting import Setting
from xdmsql.operators.relational.wording.clause_text import plain_name
from xdmsql.schema.layout import EXAMPLE
from xdmsql.schema.names import sql_name, unused

NO_TARGET = "none"  # the class of those for which none of several targets holds

TARGET = Element(
    "TARGET",
    "A relation to define, in place of KEY and CLASS-PARAM. Without `negatives`, all other tuples are the negatives.",
    (Attribute("relation", TEXT, required=True), Attribute("negatives", TEXT)),
    optional=True,
    repeats=True,
)


def with_examples(statement: Clause, context: Context) -> Clause:
    """Add a KEY, a CLASS-PARAM and their BACKGROUND for the targets, to the statement and to the derivation."""
    targets, key = statement.all("TARGET"), statement.find("KEY")
    if not targets and not key:
        raise InputError(f"{statement.name} needs KEY, which names the individuals, or TARGET.", statement.place)
    if not targets or (key and statement.find("CLASS-PARAM")):
        return statement
    if statement.find("CLASS-PARAM"):
        raise InputError("A TARGET is the class. Remove CLASS-PARAM, or name the individuals by KEY.", targets[0].place)
    place = targets[0].place
    probe = key or Clause("KEY", {"relation": targets[0]["relation"]}, (), place)
    setting = Setting(_with(statement, probe), context.aside(notes=False), learning=True)
    writer = _ExampleRules(setting, targets)
    clauses = [Clause("CLASS-PARAM", writer.class_param(), (), place)]
    if not key:
        clauses.append(Clause("KEY", writer.key(context), (), place))
    if writer.rules:
        own = statement.find("BACKGROUND") or Clause("BACKGROUND", {}, (), place)
        clauses.append(replace(own, text="\n".join([own.text.rstrip(), *writer.rules])))
    for clause in clauses:
        _record(clause, context)
    return _with(statement, *clauses)


def needs_types(statement: Clause, setting: Setting) -> bool:
    """Tell whether the bias from keys, which follows paths from one row, cannot serve."""
    is_tuple = len(set(setting.key.columns) - {EXAMPLE}) > 1 and not setting.relations[setting.key.relation].own
    has_no_keys = not any(relation.primary_key for relation in setting.relations.values())
    is_pairs = len(setting.key_types) > len(set(setting.key_types))
    is_facts = has_no_keys and len(setting.stored) > 1 and not is_linked(setting)
    return bool(statement.find("TARGET")) or is_tuple or is_pairs or is_facts


def infer_typed_modes(statement: Clause, setting: Setting, context: Context, also: Wanted) -> CoverageEngine:
    """Make the modes from the columns' types, and write them and the key's types into the derivation."""
    key, given = setting.key, statement.one("KEY")
    engine, types = _column_types(setting, context, also)
    columns = [(key.relation, column) for column in key.columns if column != EXAMPLE]
    names = setting.key_types[: len(columns)]
    if not given.get("types"):
        names = _type_names(setting, types, columns)
        setting.key_types = [*names, "example"] if EXAMPLE in key.columns else [*names]
        _record(replace(given, values={**given.values, "types": ", ".join(names)}), context)
    # What only says who the examples are would be true of all.
    hidden = {key.relation, *(f"{key.relation}_{name}" for name in names)} - setting.stored
    relations = [name for name in setting.relations if name in engine.sources and name not in hidden]
    texts = types.modes(dict(zip(columns, names, strict=True)), relations)
    tested = {text: [(m.relation, c) for c in m.operators] for text in texts for m in [setting.read_mode(text, given)]}
    private = private_columns(setting, context, engine, (column for own in tested.values() for column in own))
    texts = [text for text in texts if private.isdisjoint(tested[text])]
    # As if they were written, so that object identity goes by their types.
    written = (Clause("MODE", {}, (), given.place, text) for text in texts)
    limits = {"max-literals": MAX_LITERALS, **setting.bias.values}
    setting.bias = replace(setting.bias, values=limits, children=(*setting.bias.children, *written))
    adopt_modes(setting, context, limits, texts, "types")
    return engine


class _ExampleRules:
    """Writes the background rules that say which tuples are examples, and of which target."""

    def __init__(self, setting: Setting, targets: Sequence[Clause]) -> None:
        self.rules: list[str] = []
        self._setting = setting
        self._targets = list({one.name: one for one in self._named(targets, "relation")}.values())
        self._negatives = list({one.name: one for one in self._named(targets, "negatives")}.values())
        self._name = sql_name(self._targets[0].name) if len(self._targets) == 1 else "target"
        self._variables = [plain_name(at) for at in range(len(_columns(self._targets[0])))]
        for relation in (*self._targets, *self._negatives):
            if not 0 < len(_columns(relation)) == len(self._variables):
                raise InputError(
                    f"{relation.name} has {len(_columns(relation))} columns, and {self._targets[0].name} has "
                    f"{len(self._variables)}. Targets and negatives need the same ones: cut them to fit in BACKGROUND.",
                    targets[0].place,
                )

    def class_param(self) -> dict[str, str]:
        # The negatives stand here so that they are barred like the targets.
        denied = "".join(f", not {self._atom(relation)}" for relation in self._negatives)
        if len(self._targets) == 1:
            return {"predicate": self._atom(self._targets[0]) + denied}
        name, arguments = self._new("target_of"), ", ".join(self._variables)
        self.rules += (
            f"{name}({arguments}, {written_symbol(t.name)}) :- {self._atom(t)}{denied}." for t in self._targets
        )
        return {"name": "target", "predicate": f"{name}({arguments}, Target)", "otherwise": NO_TARGET}

    def key(self, context: Context) -> dict[str, str]:
        setting, name = self._setting, self._new(f"{self._name}_example")
        labelled = [*self._targets, *self._negatives]
        types = _column_types(setting, context, (), same_columns=labelled)[1]
        columns = [(self._targets[0].name, column) for column in _columns(self._targets[0])]
        kinds, head = _type_names(setting, types, columns), f"{name}({', '.join(self._variables)})"
        if self._negatives:
            self.rules += (f"{head} :- {self._atom(relation)}." for relation in labelled)
        else:
            for kind, column in dict(zip(kinds, columns, strict=True)).items():
                self.rules += (f"{name}_{kind}(A) :- {atom}." for atom in self._objects(types, column))
            body = (f"{name}_{kind}({variable})" for kind, variable in zip(kinds, self._variables, strict=True))
            self.rules.append(f"{head} :- {', '.join(body)}.")
        arguments = ", ".join(f"arg{at}" for at in range(1, len(kinds) + 1))
        return {"relation": name, "column": arguments, "types": ", ".join(kinds)}

    def _objects(self, types: ColumnTypes, column: Column) -> list[str]:
        """Write atoms for all objects of a column's type: their own table, or else each column that mentions some."""
        relations, targets = self._setting.relations, [target.name for target in self._targets]
        alike = [
            (name, own) for name, own in types.like(column) if name in self._setting.stored and name not in targets
        ]
        tables = [
            (name, own)
            for name, own in alike
            if relations[name].primary_key == (own,) and root_column(relations, name, own) == (name, own)
        ]
        if not alike:
            raise InputError(f"No other relation has the values of {'.'.join(column)}, so the bias yields no test.")
        return [f"{written_symbol(name)}({written_symbol(own)}: A)" for name, own in tables[:1] or alike]

    def _named(self, targets: Sequence[Clause], attribute: str) -> Iterator[RelationSchema]:
        for target in (target for target in targets if target.get(attribute)):
            with located(target.place):
                yield relation_named(target[attribute].strip(), self._setting.relations)

    def _atom(self, relation: RelationSchema) -> str:
        return f"{written_symbol(relation.name)}({', '.join(self._variables)})"

    def _new(self, name: str) -> str:
        plain = name if name.isascii() and name[:1].isalpha() else "example"
        return unused(plain, {sql_name(known) for known in self._setting.relations})


def _column_types(
    setting: Setting, context: Context, also: Wanted, same_columns: Sequence[RelationSchema] = ()
) -> tuple[CoverageEngine, ColumnTypes]:
    """Read the relations and type their columns. The relations in `same_columns` have equal types, place by place."""
    relations = setting.relations
    wanted = ((name, relation.types.keys() - relation.ignored) for name, relation in relations.items())
    engine = setting.engine([*((name, columns) for name, columns in wanted if columns), *also])
    derived = (name for name in engine.sources if name not in setting.stored)
    origins = {(name, column): origin for name in derived for column, origin in setting.origins(name).items()}
    types = ColumnTypes(context.runner, engine, origins)
    for relation in same_columns:
        for one, other in zip(_columns(same_columns[0]), _columns(relation), strict=True):
            types.link((same_columns[0].name, one), (relation.name, other))
    return engine, types


def _type_names(setting: Setting, types: ColumnTypes, columns: Sequence[Column]) -> list[str]:
    """Name the types of some columns. Written modes have the last word."""
    declared = {(mode.relation, c): kind for mode in setting.modes for c, (_, kind) in mode.variables.items()}
    names: dict[Column, str] = {}
    for alike in map(types.like, columns):
        if alike[0] not in names:
            own = next((declared[column] for column in alike if column in declared), None)
            names[alike[0]] = own or unused(types.name(alike[0]), {*names.values(), "example"})
    return [names[types.like(column)[0]] for column in columns]


def _columns(relation: RelationSchema) -> list[str]:
    return [column for column in relation.types if column != EXAMPLE and column not in relation.ignored]


def _with(statement: Clause, *clauses: Clause) -> Clause:
    kept = (child for child in statement.children if all(child.name != clause.name for clause in clauses))
    return replace(statement, children=(*kept, *clauses))


def _record(clause: Clause, context: Context) -> None:
    element = etree.Element(clause.name)
    for name, value in clause.values.items():
        set_attribute(element, name, value)
    if clause.text:
        set_text(element, clause.text)
    context.complete_statement(element)
