"""How numbers and their intervals are written in reports."""

from judgekit.data.estimate import Estimate
from judgekit.data.options import Margin
from judgekit.report.blocks import Mark


def decimal(value: float, digits: int = 2, *, signed: bool = False) -> str:
    """Format a number, adding up to four digits so that a small value is not shown as zero."""
    value = round(value, 12)  # What is left of a zero after rounding errors.
    while value and not round(value, digits) and digits < 4:
        digits += 1
    return f"{round(value, digits) + 0.0:{'+' if signed else ''}.{digits}f}"


def percent(value: float) -> str:
    """Format a share as a percentage."""
    return f"{decimal(100 * value, 1)}%"


def p_value(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.2g}"


def money(cost: float) -> str:
    """Format a cost, in whatever currency the user's prices are in."""
    return f"{cost:,.2f}" if cost >= 0.1 else f"{cost:.4f}"


def points(value: float) -> str:
    """Format a difference of shares as signed percentage points."""
    return decimal(100 * value, 1, signed=True)


def level_text(confidence: float) -> str:
    """Format the level of an interval, as a percentage that is never rounded up to 100."""
    level = 100 * confidence
    return f"{round(level, 1 if level < 99.9 else 6):.8g}%"


def margin_text(margin: Margin, amount: float, base: str) -> str:
    """Write a margin that comes to this amount. One that is a share says so, and of what."""
    return decimal(amount) + (f" ({margin.percent} of {base})" if margin.share else "")


def cell(estimate: Estimate, form: str = "coefficient") -> str:
    """A value and its interval, as a coefficient, a difference, a share or points of a share."""
    value, low, high = estimate.value, estimate.low, estimate.high
    if value is None:
        return "undefined"
    if form in ("share", "points"):
        shown = percent(value) if form == "share" else points(value)
        scale, digits = 100, 1 if low is not None and high is not None and high - low < 0.1 else 0
    else:
        shown = decimal(value, 2, signed=True) if form == "difference" else decimal(value, 3)
        scale, digits = 1, 3 if low is not None and high is not None and high - low < 0.03 else 2
    if low is None or high is None:
        return f"{shown} [no interval]"
    if estimate.is_exact:
        return f"{shown} [exact]"
    ends = [float(decimal(scale * end, digits)) for end in (low, high)]
    if form == "share" and not ends[0] <= float(shown[:-1]) <= ends[1]:
        digits = 1  # Rounded to whole points, the interval would seem to miss its own value.
    return f"{shown} [{decimal(scale * low, digits)}, {decimal(scale * high, digits)}]"


def why_undefined(*estimates: Estimate) -> str:
    """A caption with the reason for each value or interval that is lacking."""
    reasons = dict.fromkeys(estimate.reason for estimate in estimates if estimate.reason)
    return f"Undefined where {'; or '.join(map(str, reasons))}." if reasons else ""


def marks(estimates: dict[str, Estimate], *, is_reference: bool = False) -> list[Mark]:
    """Return the estimates that are defined, as marks for a plot."""
    return [
        Mark(
            label,
            e.value,
            e.value if e.low is None else e.low,
            e.value if e.high is None else e.high,
            is_reference,
        )
        for label, e in estimates.items()
        if e.value is not None
    ]
