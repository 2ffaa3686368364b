"""How an item was made: its statement, timings and SQL."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from xdmsql.errors import counted
from xdmsql.language.statement import XmlElement
from xdmsql.postgres.passwords import without_passwords
from xdmsql.report import charts
from xdmsql.report.markup import folded, note, tag
from xdmsql.schema.state import Derivation
from xdmsql.steps import StepRecord

MOST_STEPS = 25
LONGEST_SQL = 4_000

_LONGEST_STATEMENT = 20_000
_LONGEST_CONSTANT = 200
_MOST_TIMINGS = 8
_QUOTED = re.compile(r"""(?:"[^"]*")+|(?:'[^']*')+""")
# A report is passed on, so it hides more of a connection string than the password.
_SERVER = re.compile(r"""(?i)postgres(?:ql)?://[^\s']+|(?<![\w@."])(?:host|hostaddr|dbname|user)=[^\s']+""")


def derivation_parts(derivation: Derivation, steps: Sequence[StepRecord]) -> Iterator[XmlElement]:
    yield folded("Statement", _code(without_connections(derivation.statement), _LONGEST_STATEMENT))
    if not steps:
        yield note("It was imported, so no SQL ran here." if derivation.imported else "No SQL ran for it.")
        return
    yield folded(
        f"Timings: {duration(sum(step.seconds for step in steps))} of SQL, over all connections", _timings(steps)
    )
    slowest = sorted(sorted(range(len(steps)), key=lambda place: -steps[place].seconds)[:MOST_STEPS])
    listing = [_step(place + 1, steps[place]) for place in slowest]
    if len(steps) > MOST_STEPS:
        listing.append(note(f"The {MOST_STEPS} slowest of {len(steps):,} steps. `xdmsql explain` prints all."))
    yield folded(f"SQL: {counted(len(steps), 'step')}", listing)


def duration(seconds: float) -> str:
    return f"{seconds:,.1f} s" if seconds >= 1 else f"{seconds * 1000:.{int(seconds < 0.01)}f} ms"


def without_connections(text: str) -> str:
    return _SERVER.sub("…", without_passwords(text))


def _timings(steps: Sequence[StepRecord]) -> XmlElement:
    by_name: dict[str, list[float]] = defaultdict(list)
    for step in steps:
        by_name[step.name].append(step.seconds)
    ranked = sorted(by_name.items(), key=lambda pair: -sum(pair[1]))
    if rest := [seconds for _, times in ranked[_MOST_TIMINGS:] for seconds in times]:
        ranked[_MOST_TIMINGS:] = [("other steps", rest)]
    bars = [
        charts.Bar(name + f" ({len(times):,} times)" * (len(times) > 1), round(sum(times) * 1000, 1), remark="ms")
        for name, times in ranked
    ]
    return charts.bars(bars)


def _step(place: int, step: StepRecord) -> XmlElement:
    rows = "" if step.rows is None else f", {counted(step.rows, 'row')}"
    text = _QUOTED.sub(_brief, without_connections(step.sql))
    return folded(f"{place}. {step.name}: {duration(step.seconds)}{rows}", _code(text, LONGEST_SQL))


def _brief(quoted: re.Match[str]) -> str:
    """Arrays of thousands of members would bury the query around them."""
    text = quoted[0]
    return text if len(text) <= _LONGEST_CONSTANT else f"{text[:60]}… ({len(text):,} characters){text[-1]}"


def _code(text: str, most: int) -> list[XmlElement]:
    cut = [note(f"The first {most:,} of {len(text):,} characters.")] if len(text) > most else []
    return [tag("pre", text[:most]), *cut]
