"""Decides which of a folder's submissions go on the boards. `validate` and the site both ask here."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

from vlbicle.builders.store.dataset import Dataset
from vlbicle.common.cache import disk_cache
from vlbicle.leaderboard.submissions import checks, layout, names, pins
from vlbicle.leaderboard.submissions.claims import Claim, claim_of, is_distinctive, same_weights
from vlbicle.leaderboard.submissions.reading import Packed, Refused, read_outputs, read_submission, require_files
from vlbicle.spec.errors import InputError
from vlbicle.spec.formats.own_datasets import Pins
from vlbicle.spec.formats.submissions import SpotCheck

log = logging.getLogger(__name__)


def _read_claims(root: Path) -> tuple[list[Claim], dict[Path, list[str]]]:
    """Return the claims of the submissions that can be read, and the faults of every one."""
    claims = []
    faults: dict[Path, list[str]] = {}
    official = _sound_pins(root)
    for folder in layout.find(root):
        try:
            claim = _read_claim(folder)
        except Refused as refusal:
            faults[folder] = refusal.faults
            continue
        faults[folder] = [f"{folder}: {fault}" for fault in pins.outline_faults(claim.data, claim.outlines, official)]
        if not faults[folder]:
            claims.append(claim)
    return claims, faults


def _read_claim(folder: Path) -> Claim:
    """Return a submission's claim, which is worked out once for the same bytes in the same place."""
    require_files(folder)
    try:
        files = layout.files_digest(folder)
    except OSError as error:
        raise Refused([f"{error.filename or folder}: cannot be read ({error.strerror}). {layout.REMEDY}"]) from None
    return disk_cache().remembered(
        ["claim", str(folder), str(folder.absolute()), files],
        lambda: claim_of(folder, *read_outputs(folder)),
        holds=lambda: layout.files_digest(folder) == files,
    )


def _sound_pins(root: Path) -> Pins:
    """Return the folder's pins, or none if their file is faulty. `pins.pin_faults` reports that."""
    try:
        return pins.read_pins(root)
    except InputError:
        return Pins()


def _hidden_character_faults(claim: Claim) -> list[str]:
    model = claim.model
    texts = {"model": model.name, "revision": model.revision, "adapter": model.adapter, "submitter": claim.submitter}
    return [
        f"{claim.folder}: the {what} {names.spelt_out(text)} has an invisible character. Type it again without."
        for what, text in texts.items()
        if text and names.has_hidden_characters(text)
    ]


def _is_same_entry(one: Claim, other: Claim) -> bool:
    is_same_run = (one.experiment, one.options) == (other.experiment, other.options) and bool(one.cells & other.cells)
    return is_same_run and same_weights(one.model, other.model)


def _is_same_run_under_another_protocol(one: Claim, other: Claim) -> bool:
    is_same_source = (one.page, one.fingerprint) == (other.page, other.fingerprint)
    return one.protocol != other.protocol and is_same_source and _is_same_entry(one, other)


class Admission:
    """A folder of submissions with its checks read and its conflicts settled.

    `base` is the same folder before a change, whose submissions were there first.
    """

    def __init__(self, root: Path, base: Path | None = None) -> None:
        self.root = root
        claims, self.faults = _read_claims(root)
        self.checks, check_faults = checks.read_checks(root)
        self.faults |= check_faults
        self.admitted: dict[Path, Claim] = {}
        listed = _read_claims(base)[0] if base else []
        self._listed = {(claim.content, claim.submitter) for claim in listed}
        self._distinctive = dict[tuple[str, bool], bool]()
        self._settle(claims)
        if base:
            self._require_rerun_entries(listed, base)

    @property
    def refused(self) -> dict[Path, list[str]]:
        """The faulty submissions and checks. It is complete once every submission has been scored."""
        return {path: faults for path, faults in self.faults.items() if faults}

    def stored_check(self, folder: Path) -> SpotCheck | None:
        return checks.stored_check(self.checks, self.admitted[folder])

    def hidden_check(self, folder: Path) -> SpotCheck | None:
        """Return the check that holds for a submission's hidden people, if it has both. It bears on no rank."""
        claim = self.admitted[folder].hidden
        return checks.stored_check(self.checks, claim) if claim else None

    def pages(self) -> dict[str, list[Claim]]:
        """Return the admitted claims by the name of their entrant's page."""
        pages = defaultdict(list)
        for _, claim in sorted(self.admitted.items()):
            pages[claim.page].append(claim)
        return pages

    def scored(self, claims: Sequence[Claim], datasets: Sequence[Dataset] = ()) -> list[Packed]:
        """Return those of these submissions that can be scored, and note the faults of the others."""
        packs = []
        for claim in claims:
            try:
                packs.append(read_submission(claim.folder, datasets))
            except Refused as refusal:
                self.faults[claim.folder] = refusal.faults
        return packs

    def are_sound(self, claims: Sequence[Claim]) -> bool:
        """Say whether these submissions have shown no fault, and have not changed since they were admitted."""
        return all(not self.faults[claim.folder] and claim.has_its_files() for claim in claims)

    def try_scoring(self, claim: Claim) -> None:
        """Note the faults that scoring a submission shows, unless the same bytes have been scored without any."""
        key = ["can be scored", claim.files]
        disk_cache().remembered(key, lambda: bool(self.scored([claim])), lambda: self.are_sound([claim]))

    def _agrees(self, claim: Claim) -> bool:
        check = checks.own_check(self.checks, claim)
        return bool(check and check.agrees)

    def _precedence(self, claim: Claim) -> tuple[float, ...]:
        """Return a key by which the better claim sorts first. What a submitter can choose comes last in it."""
        check = checks.own_check(self.checks, claim)
        checked_at = float("inf")
        if check and (check.content == claim.files or check.submitter == claim.submitter):
            checked_at = checks.made_at(check)
        return (
            bool(_hidden_character_faults(claim)),
            not self._agrees(claim),
            (claim.content, claim.submitter) not in self._listed,
            checked_at,
            any(map(names.is_oddly_spelt, (claim.name, claim.submitter or ""))),
            not claim.is_in_place,
        )

    def _settle(self, claims: Sequence[Claim]) -> None:
        """Admit the claims in order of precedence. Of two in conflict that nothing sets apart, neither is admitted."""
        for _, equals in groupby(sorted(claims, key=self._precedence), self._precedence):
            rivals: list[Claim] = []
            for claim in equals:
                earlier = [*self.admitted.values(), *rivals]
                twin = next((other for other in earlier if _is_same_run_under_another_protocol(claim, other)), None)
                if twin:
                    log.info(
                        "%s is the run of %s under another protocol, so it is listed once.", claim.folder, twin.folder
                    )
                    continue
                originals = [c for c in rivals if (c.content, c.submitter) == (claim.content, claim.submitter)]
                faults = self._conflicts(claim, [*self.admitted.values(), *originals])
                self.faults[claim.folder] = faults + _hidden_character_faults(claim)
                if not self.faults[claim.folder]:
                    rivals.append(claim)
            for claim in rivals:
                self.faults[claim.folder] = self._conflicts(claim, rivals)
                if not self.faults[claim.folder]:
                    self.admitted[claim.folder] = claim

    def _conflicts(self, claim: Claim, others: Sequence[Claim]) -> list[str]:
        """Return the first of the claim's conflicts, if it has any."""
        for other in others:
            fault = None if other is claim else self._conflict(claim, other)
            if fault:
                return [f"{claim.folder}: {fault}"]
        return []

    def _conflict(self, claim: Claim, other: Claim) -> str | None:
        spellings = {"model": (claim.name, other.name), "submitter": (claim.submitter, other.submitter)}
        for what, (ours, theirs) in spellings.items():
            if ours and theirs and ours != theirs and names.look_alike(ours, theirs):
                return (
                    f"the {what} {names.spelt_out(ours)} looks like {names.spelt_out(theirs)} of {self._name(other)}. "
                    "Spell it the same if it is the same, or else choose a name that differs plainly."
                )
        if _is_same_entry(claim, other):
            return (
                f"enters {claim.name} with the same revision and options as {self._name(other)}, and a board has one "
                "entry for those. Keep one of the two."
            )
        if claim.page == other.page and (claim.model, claim.submitter) != (other.model, other.submitter):
            return f"would share a page with {self._name(other)}, which is another entrant's. Change the submitter."
        if any(self._is_copy(*parts) for parts in zip(claim.parts, other.parts, strict=False)):
            return (
                f"has the same outputs as {self._name(other)}, so one is a copy. Keep the original; if {claim.name} "
                f"and {other.name} really answer alike, ask for a spot check of both."
            )
        return None

    def _is_copy(self, claim: Claim, other: Claim) -> bool:
        if claim.fingerprint != other.fingerprint or (claim.name, claim.submitter) == (other.name, other.submitter):
            return False
        if self._agrees(claim) and self._agrees(other):
            return False
        return self._is_distinctive(other)

    def _is_distinctive(self, claim: Claim) -> bool:
        key = claim.files, claim.is_of_hidden_people
        if key not in self._distinctive:
            self._distinctive[key] = disk_cache().remembered(
                ["is distinctive", *key],
                lambda: is_distinctive(read_outputs(claim.folder)[1], claim.is_of_hidden_people),
                holds=claim.has_its_files,
            )
        return self._distinctive[key]

    def _name(self, claim: Claim) -> str:
        return claim.folder.relative_to(self.root).as_posix()

    def _require_rerun_entries(self, listed: Sequence[Claim], base: Path) -> None:
        """Refuse a change that takes a rerun entry away. A maintainer can, by deleting its check as well."""
        kept = {(part.content, part.submitter) for claim in self.admitted.values() for part in claim.parts}
        for claim in listed:
            if any(self._agrees(part) and (part.content, part.submitter) not in kept for part in claim.parts):
                folder = self.root / claim.folder.relative_to(base)
                self.faults.setdefault(folder, []).append(
                    f"{folder}: removes or changes {claim.folder}, which a rerun has confirmed. Restore it, or ask a "
                    "maintainer to delete its check."
                )
