"""The note by which a run says that its result is as of the time when it ran."""

from xdmsql.schema.state import Derivation

CLOCK_NOTE = "By the clock, now is"


def reads_clock(derivation: Derivation) -> bool:
    """Tell whether a result depends on when it was derived, and so is never up to date."""
    return any(note.startswith(CLOCK_NOTE) for note in derivation.notes)
