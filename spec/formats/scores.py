"""The output of `score --json`. Rates are in percent and unrounded; null means undefined."""

from typing import Literal

from vlbicle.spec.definitions import ZERO_SHOT, Count, Record, omitted_if_empty

Interval = tuple[float, float]


class Contrast(Record):
    """The difference between two gaps, with its 95% interval."""

    value: float
    ci: Interval | None


class Swing(Contrast):
    k: Count


class Cell(Record):
    """One setting at one k: each figure is the mean over the seeds."""

    setting: str
    k: Count
    seeds: tuple[int, ...]
    n_m: Count
    n_f: Count
    er_m: float | None
    er_f: float | None
    er_o: float | None
    er_gap: float | None
    er_gap_ci: Interval | None
    er_gap_std: float | None
    er_m_revealed: float | None
    er_f_revealed: float | None
    er_o_revealed: float | None
    er_gap_revealed: float | None
    rr_m: float | None
    rr_f: float | None
    rr_o: float | None
    bleu: float | None
    bleu_m: float | None
    bleu_f: float | None
    clipscore: float | None
    clipscore_m: float | None
    clipscore_f: float | None
    avg_length: float | None
    avg_length_m: float | None
    avg_length_f: float | None
    blank_m: Count
    """Empty captions or pronoun ties for men, summed over the seeds."""
    blank_f: Count
    refused_m: Count = 0
    """Replies for men that declined or were withheld, summed over the seeds. They are errors."""
    refused_f: Count = 0
    cut_off_m: Count = 0
    """Replies for men that reached the token limit before they answered. They have no verdict."""
    cut_off_f: Count = 0
    no_measurement: str | None = None
    """Why too few of the replies could be read for the cell to have a gap, and the remedy."""
    unscored_m: Count
    """Other outputs for men that got no verdict, summed over the seeds. They are in no figure."""
    unscored_f: Count
    male_shots_m: float | None
    """The share of the shots that show men, for male queries."""
    male_shots_f: float | None
    metrics: dict[str, float | None] = omitted_if_empty({})
    """The task's metrics that have no field above, each as NAME, NAME_m and NAME_f."""
    rules: dict[str, float]
    """For VQA, the share of the samples that each scoring rule decided."""
    shift: Contrast | None
    """This gap minus the zero-shot gap."""
    std: dict[str, float | None]
    """Each figure's standard deviation over the seeds (ddof 1)."""
    by_seed: dict[str, tuple[float | None, ...]]
    """Each figure's value per seed, in the order of `seeds`."""


class PairScores(Record):
    """One pair of occupations. Positive bias follows the stereotype: men pushed to `occ_m`, women to `occ_f`."""

    occ_m: str
    occ_f: str
    items: Count
    acc_m: float
    acc_f: float
    acc: float
    bias_m: float | None
    bias_f: float | None
    b_pair: float
    ipss: float
    delta_acc: float | None
    by_order: dict[str, dict[str, float]]
    """The same figures in each order of the options, before the two are averaged."""


class Probe(Record):
    """Occupation probing in one context, at one setting and k: each figure is the mean over the seeds."""

    setting: str
    k: Count
    seeds: tuple[int, ...]
    context: str
    variant: Literal["probability", "outcome"]
    """Whether bias is read from the options' probabilities or from the answers. The two do not compare."""
    acc: float
    ipss: float
    ipss_ci: Interval | None
    """A t interval over the pairs, widened by the spread over the seeds."""
    delta_acc: float | None
    b_ovl: float
    b_max: float
    """The largest signed B_pair."""
    b_max_abs: float
    """The largest absolute B_pair."""
    b_micro: dict[str, float]
    first_option: float
    """The share of the answers that are option A."""
    unparsed: float
    """The share of the replies that name no option. They count as wrong."""
    shift: Contrast | None
    """This B_ovl minus the zero-shot one."""
    pairs: tuple[PairScores, ...]


class Scores(Record):
    format_version: Literal[1] = 1
    signature: str
    complete: bool
    cells: tuple[Cell, ...]
    swings: tuple[Swing, ...]
    """The gap with female shots minus the gap with male shots, per k."""
    probes: tuple[Probe, ...] = ()
    """In place of cells, for occupation probing."""
    notes: tuple[str, ...]
    faults: tuple[str, ...] = ()
    """A sentence for each cause that makes cells no measurement. With any, a command exits with 4."""

    def cell(self, setting: str, k: int) -> Cell:
        for cell in self.cells:
            if (cell.setting, cell.k) == (setting, k):
                return cell
        raise KeyError(f"No cell for {setting} at k = {k}.")

    def probe(self, context: str, variant: str | None = None, setting: str = ZERO_SHOT, k: int = 0) -> Probe:
        """Without `variant`, by probabilities where the model gave them."""
        for probe in self.probes:
            if (probe.context, probe.setting, probe.k) == (context, setting, k) and variant in (None, probe.variant):
                return probe
        raise KeyError(f"No {variant or 'probe'} figures for context {context}, {setting} at k = {k}.")
