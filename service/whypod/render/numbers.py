"""Formats the numbers of reports for tables."""


def amount(value: float) -> str:
    """Formats a number for a table: whole from 10 up, and with two significant digits below that."""
    if 0 < value < 0.01:
        return "<0.01"
    return f"{value:,.0f}" if value >= 10 else f"{value:.2g}"


def percent(share: float | None) -> str:
    """Formats a share as a percentage. Rounding never gives 100% or 0%."""
    if share is None:
        return "-"
    if 0 < share < 0.001 or 0.999 < share < 1:
        return "<0.1%" if share < 0.001 else ">99.9%"
    return f"{share:.0%}" if share in (0, 1) else f"{share:.1%}"


def decimal_duration(seconds: float | None) -> str:
    """Formats seconds with one decimal. In whole units, as a sentence has them, 119 s would read as 1 min."""
    if seconds is None:
        return "-"
    size, unit = (3600, "h") if seconds >= 7200 else (60, "min") if seconds >= 60 else (1, "s")
    return f"{seconds / size:,.1f}".removesuffix(".0") + f" {unit}"


def change(now: float, before: float) -> str:
    """Formats how a figure differs from that of the window before."""
    if not before:
        return "new" if now else "0%"
    percentage = round((now / before - 1) * 100)
    return f"{percentage:+,}%" if percentage else "0%"


def share_of(part: float, rest: float) -> float:
    """The share that a part has of itself and the rest together."""
    return part / (part + rest) if part else 0
