"""How an item was made: its statement, timings and SQL."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from xdmsql.errors import InputError, LimitError, counted
from xdmsql.language.statement import XmlElement
from xdmsql.operators.model_charts import model_of
from xdmsql.operators.models import ModelKind
from xdmsql.output.report.redaction import redacted, redacted_sql
from xdmsql.results.drawing import plots
from xdmsql.results.drawing.markup import folded, note, tag
from xdmsql.results.presentation import Subject
from xdmsql.results.reading import apparent_kind
from xdmsql.schema.state import Derivation
from xdmsql.steps import StepRecord

MOST_STEPS = 25
LONGEST_SQL = 4_000

_LONGEST_STATEMENT = 20_000
_MOST_TIMINGS = 8


def derivation_parts(
    derivation: Derivation, steps: Sequence[StepRecord], *, with_data: bool, whole: bool
) -> Iterator[XmlElement]:
    """Show a statement, and the slowest of its steps. Those that apply a model are shown `whole`."""
    yield folded("Statement", _code(redacted(derivation.statement, with_data=with_data), _LONGEST_STATEMENT))
    if not steps:
        yield note("It was imported, so no SQL ran here." if derivation.imported else "No SQL ran for it.")
        return
    yield folded(
        f"Timings: {duration(sum(step.seconds for step in steps))} of SQL, over all connections", _timings(steps)
    )
    slowest = sorted(sorted(range(len(steps)), key=lambda place: -steps[place].seconds)[:MOST_STEPS])
    listing = [_step(place + 1, steps[place], with_data=with_data, whole=whole) for place in slowest]
    if len(steps) > MOST_STEPS:
        listing.append(note(f"The {MOST_STEPS} slowest of {len(steps):,} steps. `xdmsql explain` prints all."))
    yield folded(f"SQL: {counted(len(steps), 'step')}", listing)


def scoring_sql(subject: Subject) -> XmlElement | None:
    """Show a model as the SQL that `export` writes, uncut. Its values are those of the model's own table."""
    if not isinstance(apparent_kind(subject.item.layout), ModelKind):
        return None
    try:
        text = subject.once(model_of).written("sql")
    except (InputError, LimitError):  # not every model has one
        return None
    return folded("Scoring SQL", tag("pre", redacted(text, with_data=True)))


def duration(seconds: float) -> str:
    return f"{seconds:,.1f} s" if seconds >= 1 else f"{seconds * 1000:.{int(seconds < 0.01)}f} ms"


def _timings(steps: Sequence[StepRecord]) -> XmlElement:
    by_name: dict[str, list[float]] = defaultdict(list)
    for step in steps:
        by_name[step.name].append(step.seconds)
    ranked = sorted(by_name.items(), key=lambda pair: -sum(pair[1]))
    if rest := [seconds for _, times in ranked[_MOST_TIMINGS:] for seconds in times]:
        ranked[_MOST_TIMINGS:] = [("other steps", rest)]
    bars = [
        plots.Bar(
            f"{name} ({len(times):,} times)" if len(times) > 1 else name, round(sum(times) * 1000, 1), remark="ms"
        )
        for name, times in ranked
    ]
    return plots.bars(bars)


def _step(place: int, step: StepRecord, *, with_data: bool, whole: bool) -> XmlElement:
    rows = "" if step.rows is None else f", {counted(step.rows, 'row')}"
    text = redacted_sql(step.sql, with_data=with_data, whole=whole)
    return folded(
        f"{place}. {step.name}: {duration(step.seconds)}{rows}", _code(text, len(text) if whole else LONGEST_SQL)
    )


def _code(text: str, most: int) -> list[XmlElement]:
    cut = [note(f"The first {most:,} of {len(text):,} characters.")] if len(text) > most else []
    return [tag("pre", text[:most]), *cut]
