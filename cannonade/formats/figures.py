"""Figures as people read them. One that nobody reported is a dash."""

from datetime import datetime

UNKNOWN = "–"


def percent(share: float | None) -> str:
    return UNKNOWN if share is None else f"{share * 100:.1f}".removesuffix(".0") + "%"


def percent_range(interval: tuple[float, float] | None) -> str:
    return UNKNOWN if interval is None else f"{percent(interval[0]).removesuffix('%')}–{percent(interval[1])}"


def points(difference: float) -> str:
    """A difference of two shares, in percentage points."""
    if 0 < abs(difference) < 0.0005:
        return f"{difference * 100:+.3f}"
    return f"{difference * 100:+.1f}" if difference else "0"


def number(value: float | None, decimals: int = 0) -> str:
    return UNKNOWN if value is None else f"{value:,.{decimals}f}"


def duration(milliseconds: float | None) -> str:
    if milliseconds is None:
        return UNKNOWN
    if milliseconds < 999.5:
        return f"{milliseconds:.0f} ms"
    if milliseconds < 120_000:
        return f"{milliseconds / 1000:.1f} s"
    return f"{milliseconds / 60_000:,.1f} min"


def dollars(amount: float | None) -> str:
    if amount is None:
        return UNKNOWN
    return (
        f"${amount:,.2f}" if amount >= 1 or amount == 0 else f"${amount:.4f}" if amount >= 0.001 else f"${amount:.6f}"
    )


def size(size_bytes: float | None) -> str:
    if size_bytes is None:
        return UNKNOWN
    return f"{size_bytes / 1e9:,.1f} GB" if size_bytes >= 1e9 else f"{size_bytes / 1e6:,.0f} MB"


def local_time(moment: str | None) -> str:
    try:
        return datetime.fromisoformat(moment).astimezone().strftime("%Y-%m-%d %H:%M") if moment else UNKNOWN
    except ValueError:
        return str(moment)
