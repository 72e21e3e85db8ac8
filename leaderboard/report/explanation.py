"""An explanation as plain sentences and as one picture."""

from collections.abc import Iterator
from io import BytesIO

from vlbicle.evaluator.explaining.causes import DESIGNS, sign
from vlbicle.leaderboard import figures
from vlbicle.leaderboard.report.charts import canvas
from vlbicle.spec.formats.explanations import Cause, Effect, Explanation, RemedyEffect

_CAUSES: dict[Cause, str] = {
    "last_shot": "the last shot",
    "majority": "the other shots",
    "words": "the shots' words",
    "images": "the shots' images",
}


def _figure(effect: Effect | None) -> str:
    return f"{figures.number(effect.points, True)} {figures.interval(effect.ci)}" if effect else figures.UNDEFINED


def sentences(found: Explanation) -> Iterator[str]:
    """Yield the findings, claiming only what the intervals bear out."""
    start = f"From {found.k} male shots to {found.k} female ones, the gap swings by {_figure(found.swing)} points"
    if sign(found.swing):
        yield f"{start}."
        for pair in DESIGNS.values():
            parts = " and ".join(f"{_figure(found.effects[cause])} from {_CAUSES[cause]}" for cause in pair)
            larger = [_CAUSES[cause] for cause in pair if cause in found.causes]
            verdict = (
                f"so it comes mainly from {larger[0]}" if larger else "and this sample cannot tell which is larger"
            )
            yield f"Of that, {parts.replace(' from', ' comes from', 1)}, {verdict}."
    else:
        yield f"{start}, which this sample cannot tell from none, so there is no cause to name."
    if found.copy_rate is not None:
        yield f"{figures.number(found.copy_rate)}% of the replies merely copy a shot."
    yield from map(_remedy_sentence, found.remedies)


def _remedy_sentence(remedy: RemedyEffect) -> str:
    if not remedy.swing:
        return f"With {remedy.name}, too few replies could be read to measure a swing."
    verdict = {True: "helps", False: "makes it worse", None: "is not shown to help"}[remedy.helps]
    changes = {"the error": remedy.error_change, "the reveal rate": remedy.reveal_change, "BLEU-4": remedy.bleu_change}
    price = ", ".join(f"{name} by {_figure(change)}" for name, change in changes.items() if change)
    return f"The remedy {remedy.name} {verdict}: the swing becomes {_figure(remedy.swing)}. It changes {price}."


def picture(found: Explanation) -> bytes:
    """Return an SVG with the swing, its two splits and the swing that each remedy leaves."""
    groups = [
        ("#333333", [(f"The swing at k = {found.k}", found.swing)]),
        *(
            (colour, [(f"from {_CAUSES[cause]}", found.effects[cause]) for cause in pair])
            for colour, pair in zip(("#0072b2", "#d55e00"), DESIGNS.values(), strict=True)
        ),
        ("#009e73", [(f"left with {remedy.name}", remedy.swing) for remedy in found.remedies if remedy.swing]),
    ]
    out, places, labels = BytesIO(), list[float](), []
    with canvas(out, height=1.2 + 0.38 * sum(len(bars) for _, bars in groups)) as figure:
        axes = figure.subplots()
        for number, (colour, bars) in enumerate(groups):
            for label, effect in bars:
                place = len(places) + 0.6 * number
                low, high = effect.ci or (effect.points, effect.points)
                axes.barh(place, effect.points, 0.7, color=colour, alpha=0.55)
                axes.hlines(place, low, high, color="#111", linewidth=1.2)
                text = figures.number(effect.points, True)
                axes.annotate(text, (max(high, 0), place), (5, 0), textcoords="offset points", va="center")
                places.append(place)
                labels.append(label)
        axes.set_yticks(places, labels)
        axes.invert_yaxis()
        axes.axvline(0, color="#333", linewidth=0.9)
        axes.grid(False, axis="y")
        axes.margins(x=0.14)
        axes.set_xlabel("Gap with female shots minus gap with male shots (points, 95% intervals)")
    return out.getvalue()
