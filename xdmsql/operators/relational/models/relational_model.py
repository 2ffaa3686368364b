"""What all relational models do: predict on any item of their shape, and print as SQL and as Prolog."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from xdmsql.compile import storing
from xdmsql.compile.relational import background
from xdmsql.compile.relational.learning import decisions
from xdmsql.compile.relational.learning.aggregates import Question, atoms_of
from xdmsql.compile.relational.learning.public_forms import only_reads
from xdmsql.errors import InputError, counted
from xdmsql.language.statement import Clause
from xdmsql.language.xpath import Path
from xdmsql.mining.trees.decision_tree import Leaf, Target
from xdmsql.operators.exported_scores import SQL_SCORES, probability_columns
from xdmsql.operators.models import Data, Model, Scores
from xdmsql.operators.protocol import Context
from xdmsql.operators.relational.coverage_engine import CoverageEngine
from xdmsql.operators.relational.learning.class_sources import ClassSource
from xdmsql.operators.relational.models.prolog_program import prolog_program
from xdmsql.operators.relational.models.signature import Signature
from xdmsql.operators.relational.setting import Setting
from xdmsql.operators.tree_models import outcome_columns
from xdmsql.schema.layout import EXAMPLE
from xdmsql.steps import Relation, Sql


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
        setting = self._setting(data, context)
        classes = (clause for clause in data.statement.walk() if clause.name == "CLASS-PARAM" and data.labelled)
        class_source = ClassSource(setting, context, next(classes, None), None)
        engine = setting.engine([*self.signature.wanted(self.questions(), setting), *class_source.wanted])
        analyze(setting, engine, context)
        units = class_source.units(engine)
        class_source.refuse_shared_names(units)
        yield self.scores_of(units, setting, engine)

    def scores_of(self, units: Sql, setting: Setting, engine: CoverageEngine) -> Scores:
        """Score some rows of `ClassSource.units`."""
        learned, key, sources = self.signature.learned, setting.key, dict(engine.sources)
        own = {name: self.signature.relations[name] for stratum in learned for name in stratum.predicates}
        relations = setting.relations | own
        setting.derive(learned, relations, sources, engine.rows)
        decided = decisions.decided(units, self.questions(), self._rule(), key, relations, sources)
        return Scores(decisions.scores(decided, self._outcomes()), decisions.unit_type(key, relations))

    def written(self, format: str) -> str:
        if format == "prolog":
            predictions = [(questions, leaf.prediction) for questions, leaf in self.decision_list()]
            return prolog_program(self.signature, self.target.name, predictions)
        if format not in ("sql", SQL_SCORES):
            raise InputError(f"A relational model cannot be written as {format}. Choose sql, prolog or text.")
        key, relations, strata = self.signature.key, self.signature.relations, self.signature.strata
        for name, relation in relations.items():
            if relation.public and not only_reads(relation.public):
                raise InputError(f"An Sql of the RELATION {name} is more than a name. Name a table or a column there.")
        sources = background.public_sources(strata, relations)
        names = [key.relation, *(atom.relation for atom in atoms_of(self.questions()))]
        people = decisions.public_people(key, relations, sources)
        decided = decisions.decided(people, self.questions(), self._rule(), key, relations, sources)
        definitions = background.public_definitions(strata, names, relations, sources)
        return str(decisions.standalone(definitions, decided, key, self._outcomes(), probability_columns(self)))

    def _rule(self) -> Sql:
        numbers = {question: number for number, question in enumerate(self.questions())}
        return self.rule_number(lambda question: decisions.is_passed(numbers[question]))

    def _outcomes(self) -> Sql:
        return outcome_columns(self.target, [leaf for _, leaf in self.decision_list()], Sql("rule"))

    def _own_key(self, statement: Clause) -> Clause:
        """Make the model's own KEY. One without a derivation is given some unit, which must say no more than that."""
        for unit in (clause for clause in statement.children if clause.name.endswith("-UNIT")):
            path = unit["select"].tree
            if "id" in unit.values or not isinstance(path, Path) or (path.steps[-1:] and path.steps[-1].predicates):
                raise InputError("This model is relational, so it takes a KEY as its unit.", unit.place)
        return Clause("KEY", {"relation": self.signature.key.relation}, (), statement.place)

    def _setting(self, data: Data, context: Context) -> Setting:
        """Read the data with the model's background, or the statement's if a class is read, which may need more."""
        signature, statement = self.signature, data.statement
        key = statement.find("KEY") or self._own_key(statement)
        columns = [column for column in signature.key.columns if column != EXAMPLE]
        # A single table goes by its item's name, which is another one here.
        sole_name = signature.stored[0] if len(signature.stored) == 1 else ""
        rules = statement.find("BACKGROUND") if data.labelled else None
        bias = statement.find("BIAS") if rules else None
        clauses = [
            statement.one("SOURCE"),
            key,
            rules or Clause("BACKGROUND", {}, (), statement.place, signature.background),
            *([replace(bias, children=tuple(bias.all("IGNORE")))] if bias else []),
        ]
        if key["relation"].strip() == signature.key.relation and not any("," in column for column in columns):
            clauses[1] = replace(key, values={"column": ",".join(columns), **key.values})
        setting = Setting(replace(statement, children=tuple(clauses)), context, learning=True, sole_name=sole_name)
        if len(setting.key.columns) != len(signature.key.columns):
            raise InputError(f"The model's individuals go by {counted(len(columns), 'column')}. Give as many in KEY.")
        return setting


def analyze(setting: Setting, engine: CoverageEngine, context: Context) -> None:
    """Gather the statistics of the work tables, which plain joins need to be planned well."""
    tables = (source.table for name, source in engine.sources.items() if name in setting.stored)
    context.runner.fetch(storing.analyze(Relation(", ".join(tables))))
