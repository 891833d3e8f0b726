"""Draws re-weighted SNR against time."""

import io
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clathra.inspiral._errors import UsageError, require


def check_name(path: str) -> None:
    require("matplotlib.figure", "--plot")
    if Path(path).suffix.lower() not in (".png", ".pdf", ".svg"):
        raise UsageError(f"--plot must end in .png, .pdf or .svg, but is {path}")


def encode(
    path: str, title: str, triggers: NDArray[Any], times: tuple[int, int], gates: NDArray[np.float64], is_weighted: bool
) -> memoryview:
    figure = require("matplotlib.figure", "--plot").Figure(figsize=(9, 4.5), dpi=150, layout="constrained")
    axes, (start, end) = figure.subplots(), times
    axes.set(title=title, xlim=(0, end - start), xlabel=f"Seconds after GPS time {start}")
    axes.set_ylabel("Re-weighted SNR" if is_weighted else "SNR")
    axes.grid(color="0.92")
    axes.set_axisbelow(True)
    for number, time in enumerate(gates[(gates[:, 0] >= start) & (gates[:, 0] <= end), 0]):
        axes.axvline(time - start, color="0.6", linestyle="--", linewidth=1, label=None if number else "Gate")
    if len(triggers):
        # The loudest are drawn last, on top.
        ordered = triggers[triggers["newsnr"].argsort()]
        x, y, durations = ordered["end_time"] - start, ordered["newsnr"], ordered["template_duration"]
        points = axes.scatter(x, y, 12, durations.clip(1e-3), norm="log", linewidths=0, rasterized=True)
        ticks = require("matplotlib.ticker", "--plot")
        bar = figure.colorbar(
            points, label="Template duration (s)", format="%g", ticks=ticks.LogLocator(subs=(1, 2, 5))
        )
        bar.ax.yaxis.set_minor_formatter(ticks.NullFormatter())
        label = f"Loudest: {y[-1]:.1f} at {ordered['end_time'][-1]:.3f}"
        axes.scatter(x[-1], y[-1], 110, facecolors="none", edgecolors="crimson", label=label)
    if axes.get_legend_handles_labels()[0]:
        figure.legend(loc="outside lower center", ncols=2, frameon=False)
    content = io.BytesIO()
    figure.savefig(content, format=Path(path).suffix[1:].lower())
    return content.getbuffer()
