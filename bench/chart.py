"""Draws the chart of whole programs."""

from pathlib import Path

import matplotlib.pyplot as plt
from matplotlib.patches import Patch

OURS = "#2a78d6", "#1baf7a"
BY_HAND = "#b4b2a9"


def draw(gains: dict[str, dict[str, float]], our_ways: tuple[str, str], file: Path) -> None:
    """For each program, a bar for each of our ways, and one for the best of the rest."""
    plt.rcParams |= {"svg.fonttype": "none", "svg.hashsalt": "abreast", "font.family": "sans-serif", "font.size": 10}
    figure, axes = plt.subplots(figsize=(9, 0.62 * len(gains) + 1.2), layout="constrained")
    row, middles = 0.0, []
    for ways in gains.values():
        bars = [(ways[way], colour, "") for way, colour in zip(our_ways, OURS, strict=True) if way in ways]
        if rewrites := {how: gain for how, gain in ways.items() if how not in our_ways}:
            best = max(rewrites, key=rewrites.__getitem__)
            bars.append((rewrites[best], BY_HAND, f", {best}"))
        middles.append(row + (len(bars) - 1) / 2)
        for gain, colour, how in bars:
            axes.barh(row, gain - 1, 0.85, left=1, color=colour)
            axes.text(max(gain, 1) * 1.04, row, f"{gain:.{0 if gain >= 20 else 1}f}x{how}", va="center", fontsize=9)
            row += 1
        row += 0.7
    ticks = [1, 2, 5, 10, 20, 50, 100, 200]
    axes.set(xscale="log", xlim=(1, 500), ylim=(row - 0.7, -1), xlabel="Times faster than the program alone")
    axes.set_xticks(ticks, [f"{each}x" for each in ticks])
    axes.set_yticks(middles, gains)
    axes.tick_params(which="both", length=0)
    axes.spines[["top", "right", "bottom"]].set_visible(False)
    axes.grid(axis="x", color="#eceae4")
    axes.set_axisbelow(True)
    labels = f"{our_ways[0]}: no change", f"{our_ways[1]}: one line", "rewritten by hand, without abreast"
    patches = [Patch(color=colour, label=label) for colour, label in zip((*OURS, BY_HAND), labels, strict=True)]
    figure.legend(handles=patches, loc="outside upper center", ncols=3, frameon=False)
    figure.savefig(file, metadata={"Date": None, "Creator": None})
