"""Numbers as a sentence gives them."""


def short_number(number: float, digits: int = 3) -> str:
    """Write a number with so many digits, but a large one whole."""
    return f"{number:,.0f}" if 10 ** (digits - 1) <= abs(number) < 1e15 else f"{number:,.{digits}g}"


def told_apart(one: float, other: float) -> tuple[str, str]:
    """Write two numbers with three digits, or with as many as show that they differ."""
    digits = next((digits for digits in range(3, 16) if short_number(one, digits) != short_number(other, digits)), 3)
    return short_number(one, digits), short_number(other, digits)
