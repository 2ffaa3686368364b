"""What all relational models do: predict on any item of their shape, and print as SQL and as Prolog."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from xdmsql.compile import storing
from xdmsql.compile.relational import background
from xdmsql.compile.relational.features.queries import standalone
from xdmsql.compile.relational.features.row_values import Tables
from xdmsql.compile.relational.learning import decisions, feature_relation
from xdmsql.compile.relational.learning.aggregates import Question, atoms_of, only_of
from xdmsql.compile.relational.learning.feature_relation import FEATURES
from xdmsql.compile.relational.learning.perspective import MOMENT_PARAMETER, Views, at_given_moment, with_moment_key
from xdmsql.compile.relational.learning.public_forms import only_reads
from xdmsql.compile.relational.relations import Key, Relations, Source
from xdmsql.compile.relational.time.examples import among_people, existing
from xdmsql.compile.relational.time.ledgers import ledger_source
from xdmsql.errors import InputError, counted
from xdmsql.language.statement import Clause
from xdmsql.language.xpath import Path
from xdmsql.mining.trees.decision_tree import Leaf, Target
from xdmsql.operators.exported_scores import SQL_SCORES, probability_columns
from xdmsql.operators.models import Data, Model, Scores
from xdmsql.operators.protocol import Context
from xdmsql.operators.relational.coverage_engine import CoverageEngine
from xdmsql.operators.relational.learning.example_source import ExampleSource
from xdmsql.operators.relational.learning.seen_relations import as_asked
from xdmsql.operators.relational.models.prolog_program import prolog_program
from xdmsql.operators.relational.models.signature import Signature
from xdmsql.operators.relational.setting import Setting
from xdmsql.operators.tree_models import outcome_columns
from xdmsql.schema.layout import EXAMPLE
from xdmsql.steps import Relation, Sql, identifier, sql

# Adds the predicates of some strata to the sources.
Derive = Callable[[Sequence[background.Stratum], Relations, dict[str, Source]], object]

_FEW = "\0few"  # NUL is in no name of a user's


class RelationalModel(Model):
    signature: Signature
    target: Target

    @abstractmethod
    def questions(self) -> Sequence[Question]:
        """List the different questions that the model asks of an individual."""

    @abstractmethod
    def rule_number(self, holds: Callable[[Question], Sql]) -> Sql: ...

    @abstractmethod
    def decision_list(self) -> Sequence[tuple[Sequence[Question], Leaf]]:
        """List the questions and the leaf of each of the `rules`. The first whose questions all hold decides."""

    @contextmanager
    def scores(self, data: Data, context: Context) -> Iterator[Scores]:
        signature, setting = self.signature, scoring_setting(self.signature, data, context)
        source = ExampleSource.for_scoring(data, setting, context, self.timeline)
        engine = setting.engine([*signature.wanted(self.questions(), setting), *source.wanted])
        analyze(setting, engine, context)
        units = source.examples(engine).table
        source.refuse_shared_names(units)
        key, relations, sources = engine.key, engine.relations, engine.sources
        if signature.perspective:
            key = signature.key
            relations, sources = as_asked(signature, self.questions(), units, setting, engine, context.runner)
        yield self.scores_of(units, key, relations, sources, partial(setting.derive, rows=engine.rows))

    def scores_of(
        self,
        units: Sql,
        key: Key,
        relations: Relations,
        sources: Mapping[str, Source],
        derive: Derive,
        *,
        are_few: bool = False,
    ) -> Scores:
        """Score some rows of an `ExampleTable`, on the relations of the model's perspective.

        If they `are_few` of all, each question joins with them, and so totals only their own rows.
        """
        learned, work = self.signature.learned, dict(sources)
        own = {name: self.signature.relations[name] for stratum in learned for name in stratum.predicates}
        relations = {**relations, **own}
        derive(learned, relations, work)
        people = with_moment_key(units, key) if self.is_timed else units
        questions = self.questions()
        if are_few and not self.is_timed:
            relations[_FEW], work[_FEW], atom = decisions.as_relation(_FEW, units, key, relations)
            questions = [only_of(question, atom) for question in questions]
        decided = decisions.decided(people, questions, self._rule(), key, relations, work)
        named = Key(key.relation, key.columns[:-1]) if self.is_timed else key
        return Scores(
            decisions.scores(decided, self._outcomes(), is_timed=self.is_timed), decisions.unit_type(named, relations)
        )

    def written(self, format: str) -> str:
        if format == "prolog":
            predictions = [(questions, leaf.prediction) for questions, leaf in self.decision_list()]
            return prolog_program(self.signature, self.target.name, predictions)
        if format not in ("sql", SQL_SCORES):
            raise InputError(f"A relational model cannot be written as {format}. Choose sql, prolog or text.")
        signature, questions = self.signature, self.questions()
        key, relations, strata = signature.key, signature.relations, signature.strata
        for name, relation in relations.items():
            if relation.public and not only_reads(relation.public):
                raise InputError(f"An Sql of the RELATION {name} is more than a name. Name a table or a column there.")
        names = [key.relation, *(atom.relation for atom in atoms_of(questions))]
        definitions, sources, people = _public_views(signature, names)
        decided = decisions.decided(people, questions, self._rule(), key, relations, sources)
        definitions += background.public_definitions(strata, names, relations, sources)
        outcomes, probabilities = self._outcomes(), probability_columns(self)
        return str(decisions.standalone(definitions, decided, signature.stored_key, outcomes, probabilities))

    def _rule(self) -> Sql:
        numbers = {question: number for number, question in enumerate(self.questions())}
        return self.rule_number(lambda question: decisions.is_passed(numbers[question]))

    def _outcomes(self) -> Sql:
        return outcome_columns(self.target, [leaf for _, leaf in self.decision_list()], Sql("rule"))


def _public_views(signature: Signature, names: Sequence[str]) -> tuple[list[str], dict[str, Source], Sql]:
    """Write the common table expressions of a perspective, and give each relation's source and the individuals."""
    key, relations, timeline = signature.key, signature.relations, signature.perspective.timeline
    sources, definitions = background.public_sources(signature.strata, relations), list[str]()
    views = Views(signature.perspective, key, relations, dict(sources), Sql("xdm_examples"))
    people = with_moment_key(views.examples, key)
    if timeline:
        present = existing(timeline, signature.stored_key, signature.stored, views.sources, MOMENT_PARAMETER)
        everyone = decisions.public_people(signature.stored_key, signature.stored, views.sources)
        present = among_people(everyone, signature.stored_key, present)
        definitions.append(f"{views.examples.code} AS ({at_given_moment(present).code})")
    if features := signature.perspective.features:
        query = standalone(Tables(signature.stored_key, signature.stored, views.sources, timeline), [])(features)
        values = [*map(identifier, signature.stored_key.columns), MOMENT_PARAMETER, *map(identifier, features)]
        query, columns = feature_relation.rows(features, key, sql("({query}) feature", query=query), values)
        definitions.append(f"{FEATURES} AS ({query.code})")
        sources[FEATURES] = Source(FEATURES, columns)
    read = set(names).union(*(stratum.needs for stratum in background.strata_for(signature.strata, names)))
    for number, name in enumerate(filter(read.__contains__, signature.stored), 1):
        if (seen := views.in_public(name)) is not views.sources[name]:
            definitions.append(f"xdm_seen_{number} AS {seen.table}")
            sources[name] = Source(f"xdm_seen_{number}", seen.columns)
    return definitions, sources, people if timeline else decisions.public_people(key, relations, sources)


def _ledger_of(signature: Signature) -> str | None:
    """Name the relation whose different keys are the model's individuals, if they have no table of their own."""
    key = signature.stored.get(signature.key.relation)
    if not (key and key.public and ledger_source(key.public)):
        return None
    return next((one.name for one in signature.stored.values() for k in one.foreign_keys if k.table == key.name), None)


def _own_key(relation: str, statement: Clause) -> Clause:
    """Make the model's own KEY. One without a derivation is given some unit, which must say no more than that."""
    for unit in (clause for clause in statement.children if clause.name.endswith("-UNIT")):
        path = unit["select"].tree
        if "id" in unit.values or not isinstance(path, Path) or (path.steps[-1:] and path.steps[-1].predicates):
            raise InputError("This model is relational, so it takes a KEY as its unit.", unit.place)
    return Clause("KEY", {"relation": relation}, (), statement.place)


def scoring_setting(signature: Signature, data: Data, context: Context) -> Setting:
    """Read the data with the model's background, or the statement's if a class is read, which may need more."""
    statement, ledger = data.statement, _ledger_of(signature)
    keyed = ledger or signature.key.relation
    key = statement.find("KEY") or _own_key(keyed, statement)
    columns = [column for column in signature.key.columns if column != EXAMPLE]
    # A single table goes by its item's name, which is another one here.
    tables = [name for name in signature.stored if not (ledger and name == signature.key.relation)]
    sole_name = tables[0] if len(tables) == 1 else ""
    rules = statement.find("BACKGROUND") if data.labelled else None
    bias = statement.find("BIAS") if rules else None
    clauses = [
        statement.one("SOURCE"),
        key,
        rules or Clause("BACKGROUND", {}, (), statement.place, signature.background),
        *([replace(bias, children=tuple(bias.all("IGNORE")))] if bias else []),
    ]
    if key["relation"].strip() == keyed and not any("," in column for column in columns):
        clauses[1] = replace(key, values={"column": ",".join(columns), **key.values})
    statement = replace(statement, children=tuple(clauses))
    setting = Setting(statement, context, learning=True, sole_name=sole_name, is_ledger=bool(ledger))
    if len(setting.key.columns) != len(signature.stored_key.columns):
        raise InputError(f"The model's individuals go by {counted(len(columns), 'column')}. Give as many in KEY.")
    return setting


def analyze(setting: Setting, engine: CoverageEngine, context: Context) -> None:
    """Gather the statistics of the work tables, which plain joins need to be planned well."""
    tables = (source.table for name, source in engine.sources.items() if name in setting.stored)
    context.runner.fetch(storing.analyze(Relation(", ".join(tables))))
