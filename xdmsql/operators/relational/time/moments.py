"""The examples that a statement asks for at moments: each individual's own, given ones, past ones, or now."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import NamedTuple

from xdmsql.compile import storing, time_splits
from xdmsql.compile.contents import contents
from xdmsql.compile.relational.learning import decisions
from xdmsql.compile.relational.time import examples as steps
from xdmsql.compile.relational.time import outcomes, probes
from xdmsql.compile.relational.time.key_paths import event_paths, wanted_by
from xdmsql.compile.relational.time.timeline import AFTER, AT, Timeline
from xdmsql.compile.time_splits import Split
from xdmsql.compile.units.unit_keys import as_number
from xdmsql.errors import InputError, counted, listed
from xdmsql.language.statement import Clause
from xdmsql.operators.clock_note import CLOCK_NOTE
from xdmsql.operators.protocol import Context
from xdmsql.operators.relational.coverage_engine import CoverageEngine
from xdmsql.operators.relational.setting import Setting
from xdmsql.operators.relational.time.history import MAX_EXAMPLES, History, past_moments
from xdmsql.operators.relational.time.request import DateColumn, Request
from xdmsql.operators.relational.time.spans import Span, length_text, moment_text
from xdmsql.operators.units.class_items import Classes
from xdmsql.postgres.runner import Runner
from xdmsql.schema.names import sql_name
from xdmsql.steps import Relation, Sql, Step, union_of


@dataclass(frozen=True)
class ExampleTable:
    """A table with `id` from 1, `unit`, `label`, `fold`, the key's k0, k1, … and, if it `is_timed`, `time`."""

    table: Relation
    runner: Runner
    is_timed: bool = False
    span: Span | None = None  # after which each class is known, as it was given
    horizon: timedelta | None = None  # about that long, or else guessed

    def splits(self, count: int, among: Relation | None = None, share: float = 0.25) -> list[Split]:
        """Split the latest `share` of the labelled examples, or of those `among` some ids, into up to `count` tests."""
        if not self.is_timed:
            return []
        counts = self.runner.fetch(time_splits.time_counts(decisions.among(self.table, among)))
        horizon = self.span.longest if self.span else self.horizon or timedelta()
        return time_splits.splits_in_time(counts, horizon, count, share)


class _Summary(NamedTuple):
    first: datetime
    last: datetime
    moments: int
    gap: timedelta  # the usual one between the moments of a unit, or nothing if none recurs


class Moments:
    """Makes the examples of a request, and says what it chose."""

    def __init__(self, request: Request, timeline: Timeline, setting: Setting, context: Context) -> None:
        self._request, self.timeline, self._setting, self._context = request, timeline, setting, context
        self._key, self._runner = setting.key, context.runner
        self._events = event_paths(timeline, setting.relations, setting.stored)
        self._classes = self._read_classes(request.dated_classes) if request.dated_classes else None
        if (outcome := request.outcome) and not any(timeline.has_events(hop.relation) for hop in outcome.path):
            target = outcome.path[-1].relation
            raise InputError(
                f"The rows of {target} have no time, so --predict cannot tell which fall in a span. "
                f"Name one with --time {target}.COLUMN."
            )

    @property
    def wanted(self) -> list[tuple[str, list[str]]]:
        """The relations and columns that the examples are made from."""
        at, outcome, paths, columns = self._request.at, self._request.outcome, list(self._events), []
        if isinstance(at, DateColumn):
            paths, columns = [*paths, at.path], [(at.relation, [at.column])]
        if outcome:
            paths, columns = [*paths, outcome.path], [*columns, *outcome.wanted(self._key)]
        dated = self.timeline.wanted(self._history_relations())
        return [*wanted_by(self._key.relation, paths, self.timeline), *columns, *dated]

    def examples(self, engine: CoverageEngine, units: Relation | None, *, is_learning: bool) -> ExampleTable:
        """Make the examples. The `units` have each individual's fold, and its class unless the request makes that."""
        request, at, span, until = self._request, self._request.at, self._request.span, self._request.until
        label = Sql("unit.label" if units else "NULL")
        last = span.before(until) if span and until else until
        if request.outcome:
            rows, label = self._predicted(engine, request.outcome), request.outcome.label()
        elif self._classes:
            given = self._given(engine, self._classes, until)
            rows, label = union_of([given]), Sql("value")
            if until and not span:
                last = until - self._summary(given).gap
        elif isinstance(at, DateColumn):
            rows = self._at_own_dates(engine, at)
        else:
            rows, last = self._at_one_moment(engine), None
        table = self._runner.run(steps.timed_examples(rows, self._key, units, label, last))
        self._runner.fetch(storing.analyze(table))
        if not table.rows and is_learning:
            raise InputError(
                f"There is no example: no {self._key.relation} has a moment"
                f"{' and a class whose span has ended' if span else ''}{f' by {moment_text(until)}' if until else ''}. "
                "Check --at, --within and --until against the data's dates."
            )
        is_each_own = isinstance(at, DateColumn) and not until and not request.makes_classes
        if is_each_own and (undated := engine.people.rows - table.rows):
            self._context.note(f"Left out {counted(undated, 'individual')} without a date for --at.")
        examples = ExampleTable(table, self._runner, True, span, span.length if span else None)
        if self._classes and table.rows:
            self._note_early(engine, table)
        return self._learned_from(engine, examples) if is_learning else examples

    def _learned_from(self, engine: CoverageEngine, examples: ExampleTable) -> ExampleTable:
        """Settle the horizon and the timeline that a model keeps."""
        table, span = examples.table, examples.span
        first, last, moments, gap = self._summary(table)
        times = f"{moment_text(first)} to {moment_text(last)}" if moments > 1 else moment_text(first)
        spread = f"{counted(moments, 'moment')}, from {times}" if moments > 1 else times
        self._context.note(f"There {'is' if table.rows == 1 else 'are'} {counted(table.rows, 'example')} at {spread}.")
        if not span and gap:
            examples = replace(examples, horizon=gap)
            self._context.note(
                f"Each class is taken to be known within {length_text(gap)}, the usual gap between a unit's moments. "
                "If it takes longer, say so with --within, or validation will flatter the model."
            )
        elif not span and moments > 1:
            self._context.note(
                "If a class takes time to show, say how long with --within, which validation then skips."
            )
        if self._classes:
            self._hide_own_outcomes(engine, table)
        known = span.after(last) if span else last + (gap or timedelta.resolution)
        self.timeline = replace(self.timeline, learned_until=known)
        return examples

    def _summary(self, examples: Relation) -> _Summary:
        ((first, last, moments, seconds),) = self._runner.fetch(probes.example_summary(examples, self._key))
        return _Summary(first, last, moments, timedelta(seconds=seconds or 0))

    def _at_own_dates(self, engine: CoverageEngine, at: DateColumn) -> Sql:
        kind = self._setting.relations[at.relation].types[at.column]
        return steps.at_own_dates(self._key, at.path, at.column, kind, engine.sources)

    def _hide_own_outcomes(self, engine: CoverageEngine, table: Relation) -> None:
        """Hide rows at an example's very moment, if most examples have one: it is the event that they ask about."""
        for path in self._events:
            name = path[-1].relation
            strict = self.timeline.passing(self.timeline.origins(name) - {self._key.relation}, AT, AFTER)
            times = steps.times_along(self.timeline, self._key, path, engine.sources)
            if strict != self.timeline and 2 * self._count(probes.coinciding(table, self._key, times)) > table.rows:
                self.timeline = strict
                self._context.note(
                    f"Most examples have a row of {name} at their very time, which may be their outcome, so they see "
                    "only earlier ones."
                )

    def _at_one_moment(self, engine: CoverageEngine) -> Sql:
        at, key = self._request.at, self._key
        if isinstance(at, datetime):
            self._refuse_early(at, self._history(engine, self._history_relations()))
            present = steps.existing(self.timeline, key, self._setting.relations, engine.sources, steps.timestamp(at))
            return steps.at_one_moment(steps.among_people(engine.people, key, present), key, at)
        history, span = self._history(engine, self._history_relations()), self._request.span
        now = history.now(span.length if span else None)
        if now != history.today:
            self._context.note(f"The data ends at {moment_text(now)}, so that is taken as now. For another, give --at.")
        elif not self._request.until:
            self._context.note(f"{CLOCK_NOTE} {moment_text(now)} UTC.")
        return steps.at_one_moment(steps.not_after(self.timeline, key, engine.people, engine.sources, now), key, now)

    def _predicted(self, engine: CoverageEngine, outcome: outcomes.Outcome) -> Sql:
        """Select the individuals at past moments, each with the `value` of the outcome."""
        key, span, at = self._key, self._request.span, self._request.at
        assert span
        source = next(hop.relation for hop in outcome.path if self.timeline.has_events(hop.relation))
        history = self._history(engine, [source])
        end = history.now(span.length) if self._request.until else history.end
        if isinstance(at, DateColumn):
            rows = steps.up_to(self._at_own_dates(engine, at), span.before(end))
            return outcomes.with_outcomes(rows, outcome, span.months, span.seconds, self.timeline, key, engine.sources)
        begun = steps.beginnings(self.timeline, key, self._setting.relations, engine.sources)
        individuals = self._runner.run(steps.individuals_since(engine.people, key, begun, span.before(end)))
        moments = self._past_moments(history, end, span, individuals.rows)
        share = min(1, MAX_EXAMPLES / max(individuals.rows * len(moments), 1)) if len(moments) > 1 else 1
        if share < 1:
            self._context.note(f"Examples are made of {share:.1%} of the individuals, drawn at random.")
        rows = steps.at_moments(individuals, key, moments, share)
        return outcomes.with_outcomes(rows, outcome, span.months, span.seconds, self.timeline, key, engine.sources)

    def _past_moments(self, history: History, end: datetime, span: Span, individuals: int) -> list[datetime]:
        known = f"The history runs from {moment_text(history.start)} to {moment_text(end)}"
        if isinstance(at := self._request.at, datetime):
            self._refuse_early(at, history)
            if span.after(at) > end:
                raise InputError(
                    f"{known}, so the {span.text} after {moment_text(at)} are not over. Give an earlier --at."
                )
            return [at]
        if self._request.at:
            raise InputError("At now, the span of --predict is not over. Leave out --at, or give an earlier date.")
        if not (moments := past_moments(history.start, end, span, individuals, has_past=False)):
            raise InputError(f"{known}, which is shorter than the span of {span.text}. Give a shorter --within.")
        if learned := self.timeline.learned_until:
            return past_moments(learned, end, span, individuals, has_past=True) or moments[-1:]
        return moments

    def _given(self, engine: CoverageEngine, classes: Classes, until: datetime | None) -> Relation:
        match = classes.match(decisions.unit_name(self._key), decisions.unit_type(self._key, engine.relations))
        rows = self._runner.run(steps.given(engine.people, self._key, classes.table, match, until))
        if classes.table.rows and not rows.rows and not until:
            raise InputError(f"No unit of the class item is a {self._key.relation}. Its unit must hold their key.")
        if (unknown := classes.table.rows - rows.rows) and not until:
            self._context.note(f"Left out {counted(unknown, 'example')} whose unit is no {self._key.relation}.")
        return rows

    def _note_early(self, engine: CoverageEngine, table: Relation) -> None:
        history = self._history(engine, self._history_relations())
        ((early, unit, time),) = self._runner.fetch(probes.examples_before(table, history.start))
        if early == table.rows:
            self._refuse_early(time, history)
        if early:
            self._context.note(
                f"Warning: {counted(early, 'example')} can see no row, such as {unit} at {moment_text(time)}, since "
                f"the data starts at {moment_text(history.start)}."
            )

    @staticmethod
    def _refuse_early(moment: datetime, history: History) -> None:
        if moment < history.start:
            raise InputError(
                f"The moment {moment_text(moment)} is before all data, which starts at {moment_text(history.start)}. "
                "Give a later one."
            )

    def _history_relations(self) -> list[str]:
        own = [name for name in self.timeline.rows if self.timeline.time_column(name)]
        key = [self._key.relation] if self._key.relation in own else []
        return list(dict.fromkeys([*(path[-1].relation for path in self._events), *key])) or own

    def _history(self, engine: CoverageEngine, names: Sequence[str]) -> History:
        until = self._request.until
        if not (days := self._runner.fetch(probes.rows_by_day(self.timeline, names, engine.sources))):
            ending = f" up to {moment_text(until)}. Give a later --until" if until else ". Name one with --time"
            raise InputError(f"No row of {listed(names)} has a time{ending}.")
        return History.of(days, until or self._runner.fetch(probes.clock())[0][0])

    def _count(self, step: Step) -> int:
        return int(self._runner.fetch(step)[0][0])

    def _read_classes(self, class_param: Clause) -> Classes:
        item = self._context.whole_item(class_param)
        content = contents(item.layout)[""]
        kind = content.columns["unit"][1]
        with self._context.reading(class_param, ()):
            labels = self._runner.run(probes.timed_labels(content, as_number(Sql("unit"), kind)))
        unit = (column for column in item.layout.tables[0].columns if sql_name(column.name) == "unit")
        return Classes(labels, kind, next((column.equality for column in unit), None), None)
