"""The README's chart: a group of bars per workload, as SVG that suits light and dark pages."""

from collections.abc import Mapping
from html import escape

_ENGINES = {
    "pyspark": ("PySpark", "#9aa4b2"),
    "thresher": ("Thresher, same program", "#e8890c"),
    "duckdb": ("DuckDB, rewritten as SQL", "#4f8fd6"),
}
_WIDTH, _LEFT, _RIGHT, _TOP, _BAR, _GAP = 760, 120, 60, 34, 11, 9


def draw(seconds: Mapping[str, Mapping[str, float]]) -> str:
    scale = (_WIDTH - _LEFT - _RIGHT) / max(times[engine] for times in seconds.values() for engine in _ENGINES)
    group = _BAR * len(_ENGINES) + _GAP
    shapes = []
    for number, (label, colour) in enumerate(_ENGINES.values()):
        x = _LEFT + (0, 90, 275)[number]
        shapes.append(
            f'<rect x="{x}" y="8" width="10" height="10" fill="{colour}"/><text x="{x + 15}" y="17">{label}</text>'
        )
    shapes.append(f'<text x="{_WIDTH - 4}" y="17" text-anchor="end">seconds on two cores</text>')
    for row, (job, times) in enumerate(seconds.items()):
        top = _TOP + row * group
        shapes.append(f'<text x="{_LEFT - 10}" y="{top + 20}" text-anchor="end">{escape(job)}</text>')
        for number, (engine, (_, colour)) in enumerate(_ENGINES.items()):
            y, length = top + number * _BAR, times[engine] * scale
            label = f"{times[engine]:.1f}"
            if engine == "thresher":
                label += f'<tspan font-weight="700" dx="8">{times["pyspark"] / times[engine]:.0f}x</tspan>'
            shapes.append(f'<rect x="{_LEFT}" y="{y}" width="{length:.1f}" height="{_BAR - 1}" fill="{colour}"/>')
            shapes.append(f'<text x="{_LEFT + length + 5:.1f}" y="{y + 9}" font-size="10">{label}</text>')
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH} {_TOP + len(seconds) * group}"'
        ' font-family="system-ui, sans-serif" font-size="12" fill="#768390">\n' + "\n".join(shapes) + "\n</svg>\n"
    )
