"""Fisher's exact test, in logarithms, since the chances of real findings are too small for a float."""

from math import lgamma, log

_NEGLIGIBLE = 1e-12  # of the sum so far, for a term of the tail


def log_fisher(seen: float, drawn: float, marked: float, total: float) -> float:
    """Give the log of the chance that so many or more of the drawn are marked, or 0 if no more than expected are."""
    if seen * total <= drawn * marked:
        return 0
    first = log_choices(marked, seen) + log_choices(total - marked, drawn - seen) - log_choices(total, drawn)
    term = tail = 1.0
    while seen < min(drawn, marked) and term > _NEGLIGIBLE * tail:
        term *= (marked - seen) * (drawn - seen) / ((seen + 1) * (total - marked - drawn + seen + 1))
        tail += term
        seen += 1
    return min(0, first + log(tail))


def log_choices(among: float, chosen: float) -> float:
    return lgamma(among + 1) - lgamma(chosen + 1) - lgamma(among - chosen + 1)
