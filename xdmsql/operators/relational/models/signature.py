"""What a relational model knows of the relations that it reads, so that it prints and compiles without them."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from lxml import etree

from xdmsql.compile.relational.atomsets import Atom, Negation, Test, atoms_in, independent_parts
from xdmsql.compile.relational.background import Stratum, read_background, strata_for
from xdmsql.compile.relational.learning.aggregates import Aggregate, Question, atoms_of, read_question
from xdmsql.compile.relational.name_resolution import column_named, relation_named
from xdmsql.compile.relational.relations import MOMENT_TYPES, Key, RelationSchema, Source, domain, merged_rows
from xdmsql.errors import InputError, listed
from xdmsql.language.prolog import COMPOUND, SYMBOL, Program, Term
from xdmsql.language.statement import XmlElement, elements_in, tag_of
from xdmsql.mining.trees.tree_xml import required
from xdmsql.operators.relational.setting import Setting
from xdmsql.operators.relational.wording.clause_text import question_text, rule_text
from xdmsql.operators.relational.wording.english import compared
from xdmsql.operators.relational.wording.nouns import spaced
from xdmsql.operators.relational.wording.readings import Wording
from xdmsql.operators.relational.wording.tuple_english import named_reading, needs_names
from xdmsql.schema.layout import EXAMPLE, NUMBER_TYPES, ForeignKey
from xdmsql.schema.stand_ins import restorable, restored
from xdmsql.steps import Sql, identifier, verbatim


class Signature:
    def __init__(self, stored: Iterable[RelationSchema], key: Key, background: str, definitions: str) -> None:
        """Read the rules. The predicates of the learned `definitions` hide any stored relation of the same name."""
        self.background, self.definitions = background, definitions
        self.relations = {one.name: replace(one, ignored=set(), full=set(one.primary_key)) for one in stored}
        self.stored = list(self.relations)
        self.strata = read_background(Program(background), self.relations)
        self.learned: list[Stratum] = read_background(Program(definitions), self.relations)
        self.strata += self.learned
        relation = relation_named(key.relation, self.relations)
        self.key = Key(relation.name, tuple(column_named(column, relation) for column in key.columns))
        self.wording = Wording(self.relations, self.key, ())

    @classmethod
    def of(cls, setting: Setting, questions: Iterable[Question], definitions: str = "") -> "Signature":
        """Take from a setting only the relations and rules that the questions need."""
        clauses = list(Program(definitions).clauses())
        names = {setting.key.relation, *(atom.relation for atom in atoms_of(questions))}
        names |= {name for clause in clauses for name in _names_in(clause.body)}
        names -= {clause.head.name for clause in clauses if clause.head}
        strata = strata_for(setting.strata, names)
        names = names.union(*(stratum.needs for stratum in strata))
        # The tables that those refer to are not read, but the wording speaks of them.
        names |= {key.table for name in names & setting.stored for key in setting.relations[name].foreign_keys}
        names -= {clause.head.name for clause in clauses if clause.head}
        stored = (relation for name, relation in setting.relations.items() if name in names and name in setting.stored)
        rules = (rule_text(rule, setting.relations) for stratum in strata for rule in stratum.rules)
        return cls(stored, setting.key, "\n".join(rules), definitions)

    def wanted(self, questions: Iterable[Question], setting: Setting) -> list[tuple[str, list[str]]]:
        """List the relations and columns that must be read from a setting, and check that it has them."""
        own = {name for stratum in self.learned for name in stratum.predicates}
        atoms = [*atoms_of(questions), *(a for s in self.learned for rule in s.rules for a in atoms_in(rule.body))]
        wanted = [(atom.relation, list(dict(atom.arguments))) for atom in atoms if atom.relation not in own]
        for name, column in ((name, column) for name, columns in wanted for column in columns):
            if name not in setting.relations or column not in setting.relations[name].types:
                raise InputError(f"The model needs {name}.{column}, which this item lacks. Use one of the same shape.")
            learned, found = self.relations[name].types[column], setting.relations[name].types[column]
            if domain(learned) != domain(found):
                raise InputError(
                    f"The model needs {name}.{column} as {learned}, and here it is {found}. See load --type."
                )
        return wanted

    def read(self, text: str) -> Question:
        names = self.wording.key_variables
        return read_question(Program(text), self.relations, names, names[-1 if EXAMPLE in self.key.columns else 0])

    def text(self, question: Question) -> str:
        return question_text(question, self.relations, self.wording.variable)

    def words(self, question: Question) -> str:
        if not isinstance(question, Aggregate) and needs_names(question, self.key):
            return named_reading(question, self.key, self.relations, self.wording.variable)
        return self._aggregate(question, True) if isinstance(question, Aggregate) else self.wording.reading(question)

    def denial(self, question: Question) -> str:
        """Say that a question fails. It also does where a value is missing, so "not at least" never becomes "below"."""
        if isinstance(question, Aggregate):
            return self._aggregate(question, False)
        if needs_names(question, self.key):
            return f"not ({self.words(question)})"
        subject, (own, *others) = self.wording.reading(()), merged_rows([self.key.atom, *question], self.relations)
        match [pair for pair in own.arguments if pair not in self.key.atom.arguments], others:
            case [(column, Test("=" | "<" | ">=") as test)], []:
                return f"{subject} whose {compared(spaced(column), test, holds=False)}"
            case [], [Atom(), *_] if len(independent_parts(question, range(len(self.key.columns)))) == 1:
                if (text := self.wording.reading([Negation(question)])).startswith(f"{subject} with no "):
                    return text
        return f"not ({self.words(question)})"

    def _aggregate(self, question: Aggregate, holds: bool) -> str:
        subject = self.wording.reading(())
        rows = self.wording.reading(question.literals).removeprefix(subject).strip().removeprefix("with ")
        if is_named := needs_names(question.literals, self.key):
            rows = self.words(question.literals)
        relation, _, column = self.subject(question).partition(".")
        name = column if column.startswith(relation) else f"{relation} {column}".strip()
        measure = f"{question.function} of {spaced(name)}"
        is_plain = len(question.literals) == 1 and not is_named and not any(self._tested(question.literals))
        text = f"{subject} whose {compared(measure, question.test, holds=holds)}"
        return text if is_plain else f"{text} (over {rows})"

    def subject(self, question: Question) -> str:
        """Name the column or relation that a question is about in the end."""
        atoms = list(atoms_of([question]))
        if isinstance(question, Aggregate) and question.variable is not None:
            return next(f"{a.relation}.{c}" for a in atoms for c, term in a.arguments if term == question.variable)
        if isinstance(question, Aggregate):
            return next((atom.relation for atom in reversed(atoms) if self._is_many(atom, atoms)), atoms[-1].relation)
        return next(iter(self._tested(atoms[-1:])[::-1]), atoms[-1].relation if atoms else self.key.relation)

    def _is_many(self, atom: Atom, atoms: Sequence[Atom]) -> bool:
        """Tell whether the atoms before an atom leave more than one of its rows."""
        known = {*range(len(self.key.columns)), *(t for a in atoms[: atoms.index(atom)] for _, t in a.arguments)}
        given = {column for column, term in atom.arguments if isinstance(term, int) and term in known}
        return not given >= set(self.relations[atom.relation].primary_key or [""])

    @staticmethod
    def _tested(literals: Sequence[object]) -> list[str]:
        atoms = (literal for literal in literals if isinstance(literal, Atom))
        return [f"{atom.relation}.{c}" for atom in atoms for c, term in atom.arguments if isinstance(term, Test)]

    def xml(self) -> XmlElement:
        schema = etree.Element("SCHEMA")
        key = _add(schema, "KEY", Relation=self.key.relation)
        for column, variable in zip(self.key.columns, self.wording.key_variables, strict=True):
            _add(key, "COLUMN", Name=column, Variable=variable)
        for relation in map(self.relations.__getitem__, self.stored):
            assert relation.public
            element = _add(schema, "RELATION", Name=relation.name, Sql=str(Sql(relation.public.table)))
            for name, kind in relation.types.items():
                written = _add(element, "COLUMN", Name=name, Type=kind)
                if (code := relation.public.columns[name]) != identifier(name).code:
                    written.set("Sql", restorable(str(Sql(code))))
            for name in relation.primary_key:
                _add(element, "PRIMARY-KEY", Column=name)
            for foreign in (foreign for foreign in relation.foreign_keys if foreign.table in self.stored):
                link = _add(element, "FOREIGN-KEY", Relation=foreign.table)
                for name, target in zip(foreign.columns, foreign.references, strict=True):
                    _add(link, "COLUMN", Name=name, References=target)
        for tag, text in (("BACKGROUND", self.background), ("DEFINITIONS", self.definitions)):
            if text:
                _add(schema, tag).text = restorable(text)
        return schema

    @classmethod
    def from_xml(cls, model: XmlElement) -> "Signature":
        schemas = _children(model, "SCHEMA")
        keys = [key for schema in schemas for key in _children(schema, "KEY")]
        columns = [required(one, "Name", "Variable") for key in keys for one in _children(key, "COLUMN")]
        if len(schemas) != 1 or len(keys) != 1 or not columns:
            raise InputError("A relational model needs one SCHEMA, with one KEY that has a COLUMN.")
        key = Key(required(keys[0], "Relation")["Relation"], tuple(column["Name"] for column in columns))
        texts = ("\n".join(text_of(one) for one in _children(schemas[0], t)) for t in ("BACKGROUND", "DEFINITIONS"))
        signature = cls(map(_relation, _children(schemas[0], "RELATION")), key, *texts)
        for relation in signature.relations.values():
            for foreign in relation.foreign_keys:
                target = signature.relations.get(foreign.table)
                if target and not target.types.keys() >= set(foreign.references):
                    raise InputError(f"A foreign key of {relation.name} refers to a column that {target.name} lacks.")
        names = [column["Variable"] for column in columns if column.get("Variable", EXAMPLE) != EXAMPLE]
        if names and len(set(names)) != len(set(key.columns) - {EXAMPLE}):
            raise InputError("Give each COLUMN of the KEY a Variable of its own.")
        signature.wording = Wording(signature.relations, signature.key, names)
        return signature


def text_of(element: XmlElement) -> str:
    return restored("".join(map(str, element.itertext())))


def _relation(element: XmlElement) -> RelationSchema:
    given = required(element, "Name", "Sql")
    columns = [required(column, "Name", "Type", "Sql") for column in _children(element, "COLUMN")]
    types = {column["Name"]: column.get("Type", "text") for column in columns}
    known = ("text", *NUMBER_TYPES, *MOMENT_TYPES)
    if not types or set(types.values()) - set(known):
        raise InputError(f"The RELATION {given['Name']} needs COLUMNs, each with one of the types {listed(known)}.")

    def code(attributes: dict[str, str]) -> str:
        return (verbatim(attributes["Sql"]) if "Sql" in attributes else identifier(attributes["Name"])).code

    relation = RelationSchema(given["Name"], types, public=Source(code(given), {c["Name"]: code(c) for c in columns}))
    names = (required(one, "Column")["Column"] for one in _children(element, "PRIMARY-KEY"))
    relation.primary_key = tuple(column_named(name, relation) for name in names)
    for link in _children(element, "FOREIGN-KEY"):
        pairs = [required(column, "Name", "References") for column in _children(link, "COLUMN")]
        own = tuple(column_named(pair["Name"], relation) for pair in pairs)
        targets = tuple(pair.get("References", pair["Name"]) for pair in pairs)
        foreign = ForeignKey(own, required(link, "Relation")["Relation"], targets)
        if own:
            relation.foreign_keys += (foreign,)
    return relation


def _names_in(goals: Iterable[Term]) -> set[str]:
    terms = [goal for goal in goals if goal.kind in (COMPOUND, SYMBOL)]
    inner = (_names_in(term.arguments) for term in terms if term.name in ("not", ","))
    return {term.name for term in terms}.union(*inner)


def _children(parent: XmlElement, tag: str) -> list[XmlElement]:
    return [child for child in elements_in(parent, None) if tag_of(child) == tag]


def _add(parent: XmlElement, tag: str, **attributes: str) -> XmlElement:
    return etree.SubElement(parent, tag, {name: restorable(value) for name, value in attributes.items()})
