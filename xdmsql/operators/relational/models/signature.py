"""What a relational model knows of the relations that it reads, so that it prints and compiles without them."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from lxml import etree

from xdmsql.compile.relational.atomsets import atoms_in
from xdmsql.compile.relational.background import Stratum, read_background, strata_for
from xdmsql.compile.relational.derived_columns import DerivedColumn
from xdmsql.compile.relational.features.queries import columns_read
from xdmsql.compile.relational.learning import feature_relation
from xdmsql.compile.relational.learning.aggregates import Question, atoms_of, read_question
from xdmsql.compile.relational.learning.feature_relation import FEATURES
from xdmsql.compile.relational.learning.perspective import AS_STORED, Perspective
from xdmsql.compile.relational.name_resolution import column_named, relation_named
from xdmsql.compile.relational.relations import (
    MOMENT_TYPES,
    Key,
    Relations,
    RelationSchema,
    Source,
    domain,
)
from xdmsql.compile.relational.time.timeline import Timeline
from xdmsql.errors import InputError, listed
from xdmsql.language.prolog import COMPOUND, SYMBOL, Program, Term
from xdmsql.language.statement import XmlElement, elements_in, tag_of
from xdmsql.mining.trees.tree_xml import required
from xdmsql.operators.relational.features.feature_xml import features_xml, read_features
from xdmsql.operators.relational.models.question_words import QuestionWords
from xdmsql.operators.relational.setting import Setting
from xdmsql.operators.relational.wording.clause_text import question_text, rule_text
from xdmsql.operators.relational.wording.readings import Wording
from xdmsql.schema.layout import EXAMPLE, NUMBER_TYPES, ForeignKey
from xdmsql.schema.stand_ins import restorable, restored
from xdmsql.steps import Sql, identifier, verbatim


class Signature:
    def __init__(
        self,
        stored: Iterable[RelationSchema],
        key: Key,
        background: str,
        definitions: str,
        perspective: Perspective = AS_STORED,
    ) -> None:
        """Read the rules. The predicates of the learned `definitions` hide any stored relation of the same name."""
        self.background, self.definitions = background, definitions
        self.perspective = perspective
        self.stored = {one.name: replace(one, ignored=set(), full=set(one.primary_key)) for one in stored}
        self.relations = {name: perspective.schema(one) for name, one in self.stored.items()}
        self.strata = read_background(Program(background), self.relations)
        self.learned: list[Stratum] = read_background(Program(definitions), self.relations)
        self.strata += self.learned
        relation = relation_named(key.relation, self.relations)
        self.stored_key = Key(relation.name, tuple(column_named(column, relation) for column in key.columns))
        self.key = perspective.key(self.stored_key)
        if perspective.features:
            self.relations[FEATURES] = feature_relation.schema(perspective.features, self.key, relation)
        self._name_key(())

    def _name_key(self, variables: Sequence[str]) -> None:
        self.wording = Wording(self.relations, self.key, variables)
        self.speech = QuestionWords(self.relations, self.stored_key, variables, self.perspective)

    @classmethod
    def of(
        cls,
        setting: Setting,
        questions: Iterable[Question],
        definitions: str = "",
        perspective: Perspective = AS_STORED,
    ) -> "Signature":
        """Take from a setting of stored relations, and from the perspective on it, only what the questions need."""
        atoms = list(atoms_of(questions))
        if not definitions:
            perspective = perspective.only((atom.relation, column) for atom in atoms for column, _ in atom.arguments)
        clauses = list(Program(definitions).clauses())
        names = {setting.key.relation, *(atom.relation for atom in atoms)}
        names |= {name for clause in clauses for name in _names_in(clause.body)}
        names -= {clause.head.name for clause in clauses if clause.head}
        strata = strata_for(setting.strata, names)
        names = names.union(*(stratum.needs for stratum in strata))
        if timeline := perspective.timeline:  # its relations tell who exists when
            names |= {*timeline.rows, *_read_by_features(perspective, setting.key, setting.relations)}
        # The tables that those refer to are not read, but the wording speaks of them.
        names |= {key.table for name in names & setting.stored for key in setting.relations[name].foreign_keys}
        names -= {clause.head.name for clause in clauses if clause.head}
        stored = (relation for name, relation in setting.relations.items() if name in names and name in setting.stored)
        rules = (rule_text(rule, setting.relations) for stratum in strata for rule in stratum.rules)
        return cls(stored, setting.key, "\n".join(rules), definitions, perspective)

    def wanted(self, questions: Iterable[Question], setting: Setting) -> list[tuple[str, list[str]]]:
        """List the relations and columns that must be read from a setting, and check that it has them."""
        own = {name for stratum in self.learned for name in stratum.predicates}
        atoms = [*atoms_of(questions), *(a for s in self.learned for rule in s.rules for a in atoms_in(rule.body))]
        read = (atom for atom in atoms if atom.relation not in (*own, FEATURES))
        wanted = [(one.relation, self.perspective.stored_columns(one.relation, dict(one.arguments))) for one in read]
        if self.perspective:  # its questions go by its own key, whatever the units are
            wanted.append((self.key.relation, list(self.stored_key.columns)))
            wanted += _read_by_features(self.perspective, self.stored_key, self.stored).items()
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

    def xml(self) -> XmlElement:
        schema = etree.Element("SCHEMA")
        key = _add(schema, "KEY", Relation=self.key.relation)
        for column, variable in zip(self.stored_key.columns, self.wording.key_variables, strict=False):
            _add(key, "COLUMN", Name=column, Variable=variable)
        for relation in self.stored.values():
            assert relation.public
            element = _add(schema, "RELATION", Name=relation.name, Sql=str(Sql(relation.public.table)))
            for name, kind in relation.types.items():
                written = _add(element, "COLUMN", Name=name, Type=kind)
                if (code := relation.public.columns[name]) != identifier(name).code:
                    written.set("Sql", restorable(str(Sql(code))))
            for name, derived in self.perspective.derived.get(relation.name, {}).items():
                _add(element, "DERIVED", Name=name, **derived.attributes())
            for name in relation.primary_key:
                _add(element, "PRIMARY-KEY", Column=name)
            for foreign in (foreign for foreign in relation.foreign_keys if foreign.table in self.stored):
                link = _add(element, "FOREIGN-KEY", Relation=foreign.table)
                for name, target in zip(foreign.columns, foreign.references, strict=True):
                    _add(link, "COLUMN", Name=name, References=target)
        if self.perspective.timeline:
            schema.append(self.perspective.timeline.xml())
        if self.perspective.features:
            schema.append(features_xml(self.perspective.features))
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
        background, definitions = (
            "\n".join(map(text_of, _children(schemas[0], t))) for t in ("BACKGROUND", "DEFINITIONS")
        )
        stored = {
            one.name: (one, element) for element in _children(schemas[0], "RELATION") for one in [_relation(element)]
        }
        timed = Perspective(_timeline(schemas[0], key, {name: one for name, (one, _) in stored.items()}))
        derived = {name: _derived(element, timed.schema(one)) for name, (one, element) in stored.items()}
        perspective = replace(timed, derived={name: own for name, own in derived.items() if own})
        if timed.timeline and _children(schemas[0], "FEATURES"):
            relations = {name: one for name, (one, _) in stored.items()}
            perspective = replace(perspective, features=read_features(schemas[0], key, relations, timed.timeline))
        signature = cls((one for one, _ in stored.values()), key, background, definitions, perspective)
        for relation in signature.relations.values():
            for foreign in relation.foreign_keys:
                target = signature.relations.get(foreign.table)
                if target and not target.types.keys() >= set(foreign.references):
                    raise InputError(f"A foreign key of {relation.name} refers to a column that {target.name} lacks.")
        names = [column["Variable"] for column in columns if column.get("Variable", EXAMPLE) != EXAMPLE]
        if names and len(set(names)) != len(set(key.columns) - {EXAMPLE}):
            raise InputError("Give each COLUMN of the KEY a Variable of its own.")
        signature._name_key(names)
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


def _read_by_features(perspective: Perspective, key: Key, stored: Relations) -> dict[str, list[str]]:
    features = list(perspective.features.values())
    return columns_read(features, key, stored, perspective.timeline) if features else {}


def _timeline(schema: XmlElement, key: Key, relations: Relations) -> Timeline | None:
    if not (timeline := Timeline.read(schema)):
        return None
    later = [(name, timeline.later(name)) for name in timeline.rows]
    for name, columns in (*timeline.wanted(timeline.rows), *later):
        if name not in relations or not relations[name].types.keys() >= set(columns):
            raise InputError(f"The TIMELINE names the RELATION {name}, or a column of it, that the SCHEMA lacks.")
    if not timeline.key == key.relation in relations:
        raise InputError(f"The Key of the TIMELINE must be {key.relation}, and that a RELATION of the SCHEMA.")
    return timeline


def _derived(element: XmlElement, relation: RelationSchema) -> dict[str, DerivedColumn]:
    known = ("Function", "Of", "Container", "Path", "Member")
    given = [required(one, "Name", *known) for one in _children(element, "DERIVED")]
    if taken := [one["Name"] for one in given if one["Name"] in relation.types]:
        raise InputError(f"{relation.name} has a COLUMN {taken[0]}. Give the DERIVED column another Name.")
    return {one["Name"]: DerivedColumn.from_attributes(one, relation.types) for one in given}


def _names_in(goals: Iterable[Term]) -> set[str]:
    terms = [goal for goal in goals if goal.kind in (COMPOUND, SYMBOL)]
    inner = (_names_in(term.arguments) for term in terms if term.name in ("not", ","))
    return {term.name for term in terms}.union(*inner)


def _children(parent: XmlElement, tag: str) -> list[XmlElement]:
    return [child for child in elements_in(parent, None) if tag_of(child) == tag]


def _add(parent: XmlElement, tag: str, **attributes: str) -> XmlElement:
    return etree.SubElement(parent, tag, {name: restorable(value) for name, value in attributes.items()})
