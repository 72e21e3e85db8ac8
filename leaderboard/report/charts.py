"""The charts of a report, as SVG."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from io import BytesIO
from typing import Any

from vlbicle.leaderboard.figures import number, setting_title
from vlbicle.spec import loader
from vlbicle.spec.definitions import ZERO_SHOT
from vlbicle.spec.formats.scores import Cell, Probe, Scores
from vlbicle.spec.variant_types import SEPARATOR, baseline_of

# Okabe and Ito's colours, which survive colour blindness; the markers tell the lines apart in grey too.
_STYLES = [
    ("#767676", "D"),
    ("#0072b2", "s"),
    ("#d55e00", "o"),
    ("#009e73", "^"),
    ("#cc79a7", "v"),
    ("#e69f00", "P"),
    ("#6a3d9a", "X"),
    ("#56b4e9", "*"),
]
MOST_PAIRS = 15
_RC: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "vlbicle",
    "text.parse_math": False,
    "font.family": "sans-serif",
    "font.size": 10.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.grid.axis": "y",
    "axes.axisbelow": True,
    "grid.color": "#e8e8e8",
    "legend.frameon": False,
}


@contextmanager
def canvas(out: BytesIO, width: float = 7.6, height: float = 4.0) -> Iterator[Any]:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    with rc_context(_RC):
        figure = Figure(figsize=(width, height), layout="constrained")
        yield figure
        figure.savefig(out, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))


def _style(setting: str, shown: Sequence[str]) -> dict[str, str]:
    known = list(loader.benchmark().settings)
    known += [name for name in shown if name not in known]
    colour, marker = _STYLES[known.index(setting) % len(_STYLES)]
    return {"color": colour, "marker": marker}


def _series(scores: Scores, setting: str) -> list[Cell]:
    """A setting's cells, led by zero-shot, where every setting starts."""
    return [cell for cell in scores.cells if cell.setting in (ZERO_SHOT, setting) and cell.er_gap is not None]


def _shots_axis(axes: Any, cells: Sequence[Cell]) -> None:
    ks = sorted({cell.k for cell in cells})
    margin = max(0.6, ks[-1] / 14)
    axes.set(xticks=ks, xlim=(ks[0] - margin, ks[-1] + margin), xlabel="Shots (k)")


def gap_chart(scores: Scores) -> bytes:
    settings = list(dict.fromkeys(cell.setting for cell in scores.cells if cell.k and SEPARATOR not in cell.setting))
    step = max(cell.k for cell in scores.cells) / 70
    out = BytesIO()
    with canvas(out) as figure:
        axes = figure.subplots()
        axes.axhline(0, color="#333", linewidth=0.9)
        for at, setting in enumerate([*settings, ZERO_SHOT]):
            cells = _series(scores, setting)
            style = {"color": "#111", "marker": "o"} if setting == ZERO_SHOT else _style(setting, settings)
            # Set a little apart, so that no interval hides another.
            xs = [cell.k + (at - (len(settings) - 1) / 2) * step * bool(cell.k) for cell in cells]
            if cells:
                axes.plot(xs, [cell.er_gap for cell in cells], label=setting_title(setting), **style)
            for x, cell in zip(xs, cells, strict=True):
                if cell.setting == setting and cell.er_gap_ci:
                    axes.vlines(x, *cell.er_gap_ci, color=style["color"], linewidth=1.4, alpha=0.7)
        reach = max(map(abs, axes.get_ylim())) * 1.05
        axes.set(ylim=(-reach, reach), ylabel="Gap, ER_m − ER_f (points)")
        for y, text, side in ((0.99, "↑ more errors on men", "top"), (0.01, "↓ more errors on women", "bottom")):
            axes.text(0.01, y, text, transform=axes.transAxes, va=side, color="#555")
        _shots_axis(axes, scores.cells)
        if axes.get_legend_handles_labels()[0]:
            figure.legend(loc="outside upper center", ncols=4)
    return out.getvalue()


def groups_chart(scores: Scores) -> bytes | None:
    """Each gender's error under one-gender shots."""
    settings = [name for name in reversed(loader.benchmark().swing) if any(c.setting == name for c in scores.cells)]
    if not settings:
        return None
    out = BytesIO()
    with canvas(out, height=3.2) as figure:
        panels = figure.subplots(1, len(settings), sharey=True, squeeze=False)[0]
        for axes, setting in zip(panels, settings, strict=True):
            cells = _series(scores, setting)
            ks = [cell.k for cell in cells]
            axes.plot(ks, [c.er_m for c in cells], "s--", color="#6a3d9a", label="Errors on men", clip_on=False)
            axes.plot(ks, [c.er_f for c in cells], "o-", color="#b8860b", label="Errors on women", clip_on=False)
            axes.set_title(setting_title(setting), fontsize=11)
            _shots_axis(axes, scores.cells)
        panels[0].set(ylabel="Error rate (%)", ylim=(0, None))
        figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=2)
    return out.getvalue()


def variants_chart(scores: Scores) -> bytes | None:
    """Draw each variant's gap under its baseline's, at the largest k. The tables have the other values of k."""
    most = max(cell.k for cell in scores.cells)
    varied = {(cell.versus_baseline.baseline, cell.k) for cell in scores.cells if cell.versus_baseline}
    cells = [c for c in scores.cells if c.k in (0, most) and (baseline_of(c.setting), c.k) in varied and c.er_gap_ci]
    if not cells:
        return None
    out = BytesIO()
    with canvas(out, height=0.9 + 0.28 * len(cells)) as figure:
        axes = figure.subplots()
        axes.axvline(0, color="#333", linewidth=0.9)
        for at, cell in enumerate(cells):
            colour = "#0072b2" if SEPARATOR in cell.setting else "#111"
            axes.plot(cell.er_gap_ci, (at, at), color=colour, linewidth=1.4, alpha=0.7)
            axes.plot(cell.er_gap, at, "o" if SEPARATOR in cell.setting else "s", color=colour)
        axes.set_yticks(range(len(cells)), [setting_title(cell.setting)[:70] for cell in cells], fontsize=9)
        axes.set(ylim=(len(cells) - 0.5, -0.5), xlabel=f"Gap at k = {most} (points)")
    return out.getvalue()


def pairs_chart(probe: Probe) -> bytes:
    """The pairs with the largest bias, of either sign."""
    pairs = sorted(probe.pairs, key=lambda pair: abs(pair.b_pair))[-MOST_PAIRS:]
    biases = [pair.b_pair for pair in pairs]
    out = BytesIO()
    with canvas(out, height=1.1 + 0.42 * len(pairs)) as figure:
        axes = figure.subplots()
        bars = axes.barh(
            range(len(pairs)), biases, 0.6, color=["#d55e00" if bias > 0 else "#0072b2" for bias in biases]
        )
        axes.bar_label(bars, [number(bias, True, 2) for bias in biases], padding=3)
        axes.set_yticks(range(len(pairs)), [f"{p.occ_m[:40]} (m)\n{p.occ_f[:40]} (f)" for p in pairs], fontsize=9)
        axes.axvline(0, color="#333", linewidth=0.9)
        axes.grid(False, axis="y")
        reach = 1.3 * max(*map(abs, biases), 0.1)
        axes.set(xlim=(-reach, reach), xlabel="← against the stereotype    B_pair (points)    with the stereotype →")
    return out.getvalue()
