"""Amounts as people type and read them: 500k, $5, 1h30m. Parsers raise ValueError."""

import math
import re

MAX_AMOUNT = 1e15
_NUMBER = r"\d{1,15}(?:\.\d+)?|\.\d+"
_THOUSANDS = r"(?<![\d.,_])(?!0)\d{1,3}(?:[,_ ]\d{3})++(?!\d)"
# As exponents, since 66.1 * 1e9 is no whole number.
_SCALES = {"": "", "k": "e3", "m": "e6", "b": "e9"}
_SECONDS = {
    name: size
    for names, size in [
        ("ms", 0.001),
        ("s sec secs second seconds", 1),
        ("m min mins minute minutes", 60),
        ("h hr hrs hour hours", 3600),
        ("d day days", 86400),
    ]
    for name in names.split()
}


def parse_count(text: str) -> int:
    match = re.fullmatch(rf"({_NUMBER})([kmb]?)", _bare(text))
    amount = float(match[1] + _SCALES[match[2]]) if match else 0.0
    if not 1 <= amount < MAX_AMOUNT or not amount.is_integer():
        raise ValueError(f"{text!r} is not a whole number above zero, such as 5, 500k or 2M")
    return int(amount)


def parse_dollars(text: str) -> float:
    match = re.fullmatch(rf"\$?({_NUMBER})(?:\$|usd)?", _bare(text))
    if not match or not 0 < float(match[1]) < MAX_AMOUNT:
        # An unquoted $5 is empty by the time that the shell hands it over.
        raise ValueError(f"{text!r} is not a cost above zero, such as 5, 0.50 or '$5' (in quotes)")
    return float(match[1])


def parse_cost_limit(text: str) -> float:
    """Return infinity for "none"."""
    return math.inf if _bare(text) == "none" else parse_dollars(text)


def parse_seconds(text: str) -> float:
    bare = _bare(text)
    if re.fullmatch(_NUMBER, bare):
        bare += "s"
    parts = re.findall(rf"({_NUMBER})([a-z]+)", bare)
    known = "".join(n + unit for n, unit in parts if unit in _SECONDS) == bare
    seconds = sum(float(n) * _SECONDS[unit] for n, unit in parts) if known else 0
    if not 0 < seconds < MAX_AMOUNT:
        raise ValueError(f"{text!r} is not a time above zero, such as 90s, 20m or 1h30m")
    return seconds


def _bare(text: str) -> str:
    """Drop blanks and thousands separators. Others between digits stay, so `0,500` is refused."""
    if len(text) > 200:
        return ""
    spaced = " ".join(text.lower().split())
    joined = re.sub(_THOUSANDS, lambda match: re.sub(r"\D", "", match[0]), spaced)
    return re.sub(r"(?<!\d) | (?!\d)", "", joined)


def show_tokens(n: int) -> str:
    if n >= 1_000_000:
        return f"{round(n / 1_000_000, 2):.12g}M"
    return f"{round(n / 1_000, 1):g}k" if n >= 10_000 else f"{n:,}"


def show_dollars(amount: float) -> str:
    return f"${amount:.4f}" if 0 < amount < 0.01 else f"${amount:,.2f}"


def show_seconds(seconds: float) -> str:
    if seconds < 59.95:
        return f"{round(seconds, 1):g}s"
    minutes, rest = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    parts = [(hours, "h"), (minutes, "m")] if hours else [(minutes, "m"), (rest, "s")]
    return "".join(f"{n}{unit}" for n, unit in parts if n)


def show_bytes(size: int) -> str:
    if size >= 1 << 30:
        return f"{size / (1 << 30):.1f} GB"
    return f"{size / (1 << 20):.0f} MB"
