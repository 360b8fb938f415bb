"""A report for a terminal or a notebook."""

from __future__ import annotations

import html
import math
import re
from typing import Any

_MOST_ROWS = 50
_HEADINGS = ["region", "calls", "seconds", "joules", "+-", "watts", "flags"]
_LEFT_ALIGNED = (0, 6)


def _number(value: float | None, digits: int = 4) -> str:
    if value is None:
        return "?"
    places = digits - 1 - math.floor(math.log10(abs(value))) if value else 0
    return f"{value:,.{max(places, 0)}f}"


def _margin(energy: dict[str, Any]) -> str:
    """Half of the 95 % interval, or for a figure that is not known, its bounds."""
    joules, low, high = energy["joules"], energy.get("likely_low"), energy.get("likely_high")
    if joules is None and energy["low"] is not None and energy["high"] is not None:
        return f"{_number(energy['low'], 2)} to {_number(energy['high'], 2)}"
    if joules is None or low is None or high is None:
        return ""
    return _number(max(high - joules, joules - low), 2)


def _headline(report: dict[str, Any]) -> str:
    energy, margin = report["energy"], _margin(report["energy"])
    if energy["joules"] is None:
        text = f"Unknown energy{f' ({margin} J)' if margin else ''}"
    else:
        text = f"{_number(energy['joules'])}{f' +- {margin}' if margin else ''} J"
    text += f" in {_number(report['seconds'])} s"
    if report["mean_watts"] is not None:
        text += f", {_number(report['mean_watts'])} W"
    if len(report["nodes"]) > 1:
        text += f", on {len(report['nodes'])} nodes"
    if energy["flags"]:
        text += f" ({', '.join(energy['flags'])})"
    return f"SIMULATED, not measured: {text}" if report["simulated"] else text


def _names(path: str) -> list[str]:
    return re.findall(r"(?:\\.|[^/\\])+", path)


def _shown(regions: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The regions with most energy, and their ancestors."""

    def weight(region: dict[str, Any]) -> tuple[float, float]:
        return region["energy"]["joules"] or 0, region["seconds"]

    kept = set()
    for region in sorted(regions, key=weight, reverse=True)[:_MOST_ROWS]:
        names = _names(region["path"])
        kept |= {"/".join(names[: depth + 1]) for depth in range(len(names))}
    return [region for region in regions if region["path"] in kept]


def _cells(name: str, region: dict[str, Any]) -> list[str]:
    energy, watts = region["energy"], region.get("node_watts")
    return [
        name,
        f"{region['calls']:,}" if "calls" in region else "",
        _number(region["seconds"]),
        _number(energy["joules"]),
        _margin(energy),
        "" if watts is None else _number(watts),
        " ".join(energy["flags"]),
    ]


def _table_and_notes(report: dict[str, Any]) -> tuple[list[list[str]], list[str]]:
    shown, rows = _shown(report["regions"]), []
    for region in shown:
        names = _names(region["path"])
        rows.append(_cells("  " * (len(names) - 1) + names[-1], region))
    if rows:
        rows = [_HEADINGS, *rows, _cells("(no region)", report["outside_regions"])]
    more = len(report["regions"]) - len(shown)
    return rows, [f"{more} more regions are in `.rows`."] * (more > 0) + report["notes"]


def as_text(report: dict[str, Any]) -> str:
    rows, notes = _table_and_notes(report)
    widths = [max(map(len, column)) for column in zip(*rows)]

    def aligned(column: int, cell: str) -> str:
        return (cell.ljust if column in _LEFT_ALIGNED else cell.rjust)(widths[column])

    table = ["  ".join(aligned(*cell) for cell in enumerate(row)).rstrip() for row in rows]
    return "\n".join([_headline(report), *table, *(f"Note: {note}" for note in notes)])


def as_html(report: dict[str, Any]) -> str:
    rows, notes = _table_and_notes(report)

    def line(row: list[str], tag: str) -> str:
        cells = (
            f'<{tag} style="white-space: pre; text-align: '
            f'{"left" if column in _LEFT_ALIGNED else "right"}">{html.escape(cell)}</{tag}>'
            for column, cell in enumerate(row)
        )
        return f"<tr>{''.join(cells)}</tr>"

    parts = [f"<p><strong>{html.escape(_headline(report))}</strong></p>"]
    if rows:
        body = "".join(line(row, "td") for row in rows[1:])
        parts.append(f"<table><thead>{line(rows[0], 'th')}</thead><tbody>{body}</tbody></table>")
    return "\n".join(parts + [f"<p><small>{html.escape(note)}</small></p>" for note in notes])
