"""Draws a comparison."""

import textwrap
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from legacy_opt.errors import MigrationError
from migration.reporting.comparison import Comparison
from migration.reporting.rendering import printable
from migration.writing import output

_OLD, _NEW = "#1f77b4", "#d95f02"
_MOST_LAYERS = 20


def _losses(axes: Any, result: Comparison) -> None:
    steps = np.arange(1, len(result.old_losses) + 1)
    axes.plot(steps, result.old_losses, color=_OLD, linewidth=3, label="old")
    axes.plot(steps, result.new_losses, color=_NEW, linestyle="--", linewidth=2, label="new")
    axes.set(title="Loss, each training on its own", xlabel="step", ylabel="loss")
    axes.legend(frameon=False)


def _distances(axes: Any, result: Comparison) -> None:
    distances = np.clip(result.distances, 1e-4, 1e12)
    axes.semilogy(np.arange(1, len(distances) + 1), distances, color="#444444", marker=".")
    axes.axhline(1, color="#c0392b", linestyle=":", label="tolerance")
    axes.set(title="Distance on identical gradients", xlabel="step", ylabel="largest difference / tolerance")
    axes.set_ylim(min(distances.min(), 1) / 3, max(distances.max(), 1) * 3)
    axes.legend(frameon=False)


def _updates(axes: Any, result: Comparison) -> None:
    by_layer = defaultdict(list)
    for row in result.variables:
        by_layer[row.name.rpartition("/")[0]].append((row.old_update, row.new_update))
    names = list(by_layer)[:: -(-len(by_layer) // _MOST_LAYERS)]
    sizes = np.array([np.sqrt(np.mean(np.square(by_layer[name]), axis=0)) for name in names])
    places = np.arange(len(names))
    axes.barh(places - 0.2, sizes[:, 0], 0.4, color=_OLD, label="old")
    axes.barh(places + 0.2, sizes[:, 1], 0.4, color=_NEW, label="new")
    axes.set_yticks(places, [printable(name)[-28:] for name in names])
    axes.set(title="Update size by layer", xlabel="root mean square")
    axes.ticklabel_format(axis="x", scilimits=(-2, 3))
    axes.set_ylim(len(names) + 0.1, -0.6)
    axes.legend(frameon=False, ncols=2, loc="lower right")


def draw(result: Comparison, path: Path) -> None:
    try:
        import matplotlib
        from matplotlib.figure import Figure
        from matplotlib.ticker import MaxNLocator
    except ImportError as error:
        raise MigrationError("--plot needs matplotlib.", "Run: pip install matplotlib") from error
    # Names come from the file, so a dollar sign in one must not start a formula.
    with matplotlib.rc_context({"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False}):
        figure = Figure(figsize=(12, 4), dpi=110, layout="constrained")
        panels = figure.subplots(1, 3)
        for axes, panel in zip(panels, (_losses, _distances, _updates), strict=True):
            panel(axes, result)
        panels[1].yaxis.set_major_formatter(lambda value, _: f"{value:g}")
        panels[1].yaxis.set_minor_formatter(lambda value, _: "")
        for axes in panels[:2]:
            axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        figure.suptitle(textwrap.fill(printable(result.verdict), 130))
        with output.staging(path) as staged, output.writing(path):
            figure.savefig(staged, format=path.suffix[1:].lower())
            output.publish(staged, path, force=True)
