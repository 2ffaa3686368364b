"""Where the examples of a relational statement come from: their classes, their moments, and what they may not see."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

from xdmsql.compile.contents import contents
from xdmsql.compile.relational.background import strata_for
from xdmsql.compile.relational.learning import decisions
from xdmsql.compile.relational.relations import NUMBER, domain
from xdmsql.compile.relational.time.timeline import AFTER, AT, Timeline
from xdmsql.errors import InputError, LimitError, counted, located
from xdmsql.language.statement import Clause
from xdmsql.mining.amounts import warning_on_dates
from xdmsql.operators.models import APPLIED_MOMENT, Data
from xdmsql.operators.protocol import Context
from xdmsql.operators.relational.coverage_engine import CoverageEngine
from xdmsql.operators.relational.learning.class_sources import TRUTH_VALUES, ClassSource
from xdmsql.operators.relational.learning.leaks import Barred, bar
from xdmsql.operators.relational.learning.targets import needs_types
from xdmsql.operators.relational.learning.view_definitions import ViewDefinitions
from xdmsql.operators.relational.setting import Setting
from xdmsql.operators.relational.time import row_times
from xdmsql.operators.relational.time.dated_classes import has_times
from xdmsql.operators.relational.time.future_rows import refuse_future_rows
from xdmsql.operators.relational.time.moments import ExampleTable, Moments
from xdmsql.operators.relational.time.request import DateColumn, Request
from xdmsql.operators.relational.time.spans import NOW, is_date
from xdmsql.operators.units.last_version import stays_amounts
from xdmsql.schema.layout import EXAMPLE
from xdmsql.steps import Relation

MAX_CLASSES = 1000


class ExampleSource:
    """Prepares a setting for learning or scoring, and then makes the examples from its engine."""

    def __init__(self, data: Data, setting: Setting, context: Context, clause: Clause | None, request: Request) -> None:
        self._statement, self._setting, self._context = data.statement, setting, context
        self._clause, self._request, self._has_fold = clause, request, data.fold is not None
        self._classes = ClassSource(setting, context, None if request.makes_classes else clause, data.fold)
        self._moments: Moments | None = None
        self._is_learning = False
        self.barred = Barred()
        self.name = self._classes.name
        if clause and request.makes_classes:
            self.name = clause.get("name") or (request.outcome.text if request.outcome else "class")

    @classmethod
    def for_learning(
        cls, data: Data, setting: Setting, context: Context, *, now_is_timeless: bool = False
    ) -> "ExampleSource":
        """Find the times, if the statement has moments, and bar what would leak.

        A learner for which `now_is_timeless` sees the data as it stands, without moments.
        """
        statement, clause = data.statement, data.statement.find("CLASS-PARAM")
        request = Request.read(statement.find("MOMENT"), clause, setting, context)
        if request.dated_classes and request.at:
            raise InputError("The class item has a time for each example, so leave out --at.", statement.place)
        source, views = cls(data, setting, context, clause, request), ViewDefinitions(statement, context)
        source._is_learning = True
        if request.makes_classes or request.until or request.at not in (None, NOW if now_is_timeless else None):
            source._choose_times()
        elif request.span and not request.at:
            raise InputError("--within goes with --predict, --at or a --class-item that has times.", statement.place)
        classes, allowed = source._classes, statement.all("ALLOW")
        is_dated = bool(request.dated_classes)
        source.barred = bar(setting, views, classes.label_atoms, classes.fold_atoms, allowed, is_class_dated=is_dated)
        if str(source.barred):
            context.note(f"Barred from the model, since the class would leak: {source.barred}.")
        if setting.timeline:
            source._bar_unrewindable(setting.timeline, views)
        return source

    @classmethod
    def for_scoring(cls, data: Data, setting: Setting, context: Context, timeline: Timeline | None) -> "ExampleSource":
        """Read the moments at which a model with this timeline is applied: by default now, or those of the class."""
        statement = data.statement
        learned, applied = statement.find("MOMENT"), statement.find(APPLIED_MOMENT)
        clause = next((clause for clause in statement.walk() if clause.name == "CLASS-PARAM"), None)
        if clause and not data.labelled and not ("item" in clause.values and (timeline or has_times(clause, context))):
            clause = None
        moment = learned
        if applied:  # else these are the examples that it was learned from
            kept = ("at", "within") if data.labelled else ("within",)
            values = {name: value for name, value in (learned.values if learned else {}).items() if name in kept}
            if clause and "predict" in clause.values and is_date(values.get("at", "")):
                del values["at"]
            moment = replace(applied, values={**values, **applied.values})
        request = Request.read(moment if timeline else None, clause, setting, context)
        if request.dated_classes and applied and "at" in applied.values:
            raise InputError("The class item has a time for each example, so leave out --at.", applied.place)
        if request.dated_classes and not timeline:
            raise InputError("The class item has times, and this model was learned without. Learn it from that item.")
        if clause and not data.labelled and not request.dated_classes:
            raise InputError("To classify at moments, the class item needs the columns unit and time.", clause.place)
        source = cls(data, setting, context, clause, request)
        if timeline:
            given = row_times.given_times(statement, setting, only_present=True)
            found = row_times.find_timeline(setting, context, given, request.until, timeline)
            source._use(
                replace(
                    timeline, key=found.key, rows=found.rows, learned_until=timeline.learned_until if applied else None
                )
            )
            own_date = learned.get("at", NOW).strip() if learned else NOW
            if applied and not (data.labelled or request.at or clause or is_date(own_date) or own_date.lower() == NOW):
                context.note(
                    f"Each is scored as of now. To score it as of its own date, as in learning, give --at {own_date}."
                )
        return source

    @property
    def timeline(self) -> Timeline | None:
        """The rows' times, or None without moments. It is final once the `examples` are made."""
        return self._setting.timeline

    @property
    def wanted(self) -> list[tuple[str, list[str]]]:
        """The relations and columns that the engine must have for the `examples`."""
        return [*self._classes.wanted, *(self._moments.wanted if self._moments else ())]

    def refuse_future(self, engine: CoverageEngine, used: Collection[str]) -> None:
        """Stop where no moment was named, and the `used` relations have rows from after the individuals' dates."""
        if not self._request.at and not self._request.makes_classes:
            below = (name for stratum in strata_for(self._setting.strata, used) for name in stratum.needs)
            given = row_times.given_times(self._statement, self._setting)
            refuse_future_rows(self._setting, self._context, engine.profile, given, {*used, *below})

    def examples(self, engine: CoverageEngine) -> ExampleTable:
        """Make the table of the examples."""
        if not self._moments:
            return ExampleTable(self._classes.units(engine), self._context.runner)
        needs_units = self._has_fold or (self._clause and not self._request.makes_classes)
        units = self._classes.units(engine) if needs_units else None
        examples = self._moments.examples(engine, units, is_learning=self._is_learning)
        self._setting.timeline = self._moments.timeline
        return examples

    def refuse_shared_names(self, table: Relation) -> None:
        """Refuse examples whose `unit` would name several individuals."""
        self._classes.refuse_shared_names(table)

    def classes(self, examples: ExampleTable, regression: bool | None) -> tuple[str, ...]:
        """List the classes, and refuse those that cannot be learned.

        A regression has none. If `regression` is None, it is one where the class holds amounts.
        """
        with located(self._clause.place if self._clause else None):
            return self._checked_classes(examples, regression)

    def _checked_classes(self, examples: ExampleTable, regression: bool | None) -> tuple[str, ...]:
        runner, key, outcome = self._context.runner, self._setting.key.relation, self._request.outcome
        noun = "example" if self._request.makes_classes else "individual"
        counts = dict[Any, int](runner.fetch(decisions.class_counts(examples.table, MAX_CLASSES + 2)))
        if unlabelled := counts.pop(None, 0):
            self._context.note(f"Left out {counted(unlabelled, noun)} without a class.")
        if not counts:
            raise InputError(f"No {noun} of {key} has a class." if unlabelled else f"{key} is empty.")
        if len(counts) == 1 and self._request.makes_classes:
            advice = "Change its condition, or --within." if outcome else "Check the class item."
            raise InputError(f"The class never varies: {self.name} is {next(iter(counts))} for every example. {advice}")
        if regression is None and outcome:
            regression = outcome.test is None
        if regression is None and (regression := self._is_number() and self._are_amounts(counts)):
            self._context.note(f"{self.name} holds amounts, so this is a regression. For classes, set OUTPUT's Type.")
        if regression:
            if unfit := runner.fetch(decisions.no_number(examples.table)):
                ((unit, label),) = unfit
                raise InputError(f"A regression needs numbers, but {self.name} is {label[:40]!r} for {unit}.")
            return ()
        if len(counts) > MAX_CLASSES:
            raise LimitError(f"{self.name} has over {MAX_CLASSES:,} classes. For a number, learn a REGRESSION-TREE.")
        if len(counts) == 1 and self._classes.is_truth:
            side, which = ("positive", "no") if TRUTH_VALUES[0] in counts else ("negative", "every")
            raise InputError(f"There are no {side} examples: {self.name} holds for {which} individual of {key}.")
        if len(counts) == 1:
            raise InputError(f"Every individual has the class {next(iter(counts))}, so there is nothing to learn.")
        if warning := warning_on_dates(self.name, counts):
            self._context.note(warning)
        return tuple(counts)

    def _is_number(self) -> bool:
        if item := self._request.dated_classes:
            columns = contents(self._context.whole_item(item).layout)[""].columns
            return "class" in columns and domain(columns["class"][1]) == NUMBER
        return self._classes.is_number

    def _are_amounts(self, numbers: Collection[str]) -> bool:
        return stays_amounts(self._statement, self._context, self.name, numbers)

    def _choose_times(self) -> None:
        """Find the timeline, say what it is, and write it into the derivation."""
        setting, context, at, key = self._setting, self._context, self._request.at, self._setting.key.relation
        if key not in setting.stored or EXAMPLE in setting.key.columns:
            raise InputError(f"With moments, the individuals must be the rows of a table, and {key} is none.")
        given = row_times.given_times(self._statement, setting)
        if isinstance(at, DateColumn):
            given.setdefault(at.relation, at.column)
        timeline = row_times.find_timeline(setting, context, given, self._request.until, also=self._readable())
        if not any(map(timeline.is_dated, timeline.rows)):
            if at == NOW and not self._request.until:
                return
            raise InputError(
                f"No table around {key} has a time, so there is no telling what was known when. Name a column of "
                "dates with --time TABLE.COLUMN. To read text as dates, see load --type."
            )
        if isinstance(at, DateColumn) and at.path:
            # What shares the parent's time, as the standings of a race do with its results, may be the outcome.
            timeline = timeline.passing([at.relation], AT, AFTER)
        elif isinstance(at, DateColumn) or self._request.dated_classes:
            timeline = replace(timeline, sees_own_day=True)
        context.complete_statement(row_times.times_clause(timeline))
        self._use(timeline)

    def _readable(self) -> set[str]:
        """Name the relations that modes or rules may read, whether or not a foreign key leads there."""
        setting = self._setting
        if not setting.modes and needs_types(self._statement, setting):
            return setting.stored
        return {mode.relation for mode in setting.modes}.union(*(stratum.needs for stratum in setting.strata))

    def _use(self, timeline: Timeline) -> None:
        self._setting.timeline, self._setting.until = timeline, self._request.until
        self._moments = Moments(self._request, timeline, self._setting, self._context)

    def _bar_unrewindable(self, timeline: Timeline, views: ViewDefinitions) -> None:
        """Bar what holds the present whatever the moment: stamps of the last change, and views that sum up all time."""
        relations, key, barred = self._setting.relations, self._setting.key, Barred()
        barred.columns.update(row_times.unrewindable(timeline))
        for name in (name for name in self._setting.stored if name != key.relation and not timeline.has_events(name)):
            if any(timeline.has_events(atom.relation) for atom in views.body(name)):
                barred.relations.add(name)
        for (name, column), inputs in views.generated.items():
            if any(stamp.column in inputs for stamp in timeline.of(name).later):
                barred.columns.add((name, column))
        for name, relation in relations.items():
            relation.ignored |= {column for column in relation.types if barred.covers(name, [column])}
        self.barred.relations |= barred.relations
        self.barred.columns |= barred.columns
        self._context.note(row_times.times_note(timeline))
        left_out = f" Left out for that reason: {barred}." if str(barred) else ""
        self._context.note(
            "Values that are updated in place, such as a status or a balance, cannot be rewound, and would tell the "
            f"future: leave them out with --ignore.{left_out}"
        )
