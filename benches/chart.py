"""Draws the ratios that compare.py measured."""

import math
import statistics
from html import escape

WIDTH, LABELS, RIGHT, TOP, ROW = 820, 330, 60, 56, 22
FASTER, SLOWER = "#2a7ab9", "#c8553d"


def draw(device: str, ratios: dict[str, list[float]]) -> str:
    """An SVG with a bar for each comparison's geometric mean, and a line over its workloads' range."""
    every = [1.0, *(ratio for values in ratios.values() for ratio in values)]
    low, high = math.floor(math.log2(min(every))), math.ceil(math.log2(max(every)) + 0.01)
    bottom = TOP + ROW * len(ratios)

    def across(ratio: float) -> float:
        return round(LABELS + (math.log2(ratio) - low) / (high - low) * (WIDTH - LABELS - RIGHT), 1)

    def text(x: float, y: float, anchor: str, words: str) -> str:
        return f'<text x="{x}" y="{y}" text-anchor="{anchor}">{escape(words)}</text>'

    def line(x: tuple[float, float], y: tuple[float, float], colour: str) -> str:
        return f'<line x1="{x[0]}" x2="{x[1]}" y1="{y[0]}" y2="{y[1]}" stroke="{colour}"/>'

    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {bottom + 28}" font-family="sans-serif" '
        'font-size="13">',
        '<rect width="100%" height="100%" fill="white"/>',
        text(10, 20, "start", device),
        text(10, 38, "start", "The peer's time over ours: geometric mean, and range over the workloads"),
    ]
    for power in range(low, high + 1):
        x = across(2.0**power)
        parts += [line((x, x), (TOP - 4, bottom), "#ddd" if power else "#333")]
        parts += [text(x, bottom + 16, "middle", f"{2.0**power:g}")]
    for number, (name, values) in enumerate(ratios.items()):
        mean, y = statistics.geometric_mean(values), TOP + ROW * number + ROW // 2
        start, end = sorted([across(1), across(mean)])
        colour = FASTER if mean >= 1 else SLOWER
        parts += [
            text(LABELS - 10, y + 4, "end", name),
            f'<rect x="{start}" y="{y - 7}" width="{end - start:.1f}" height="14" fill="{colour}"/>',
            line((across(min(values)), across(max(values))), (y, y), "#111"),
            text(WIDTH - 10, y + 4, "end", f"{mean:.3g}"),
        ]
    return "\n".join([*parts, "</svg>\n"])
