"""Which offered sales are stored already, where no id says so: record linkage on date, price and item.

Two rows are one sale if they agree in all that both know. Each row is used once, so twins stay twins. Rows that nearly
agree are one sale only if their file is plainly an earlier one over again, with a column read or filled in otherwise.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from features.errors import BadInput
from features.items import SECONDS_A_DAY, Array
from store.identities import DAY, FIRST_COLUMN, PREDICTION, PRICE, TIME, Content, Facts, Stored, day_hashes
from store.origins import Origin

REPORTED_LATE = 2  # days; a request without a date is dated on arrival, and the shop's own record may be earlier
REPEATED = 0.8  # of an earlier import's sales in a file's period: sales are deleted too, but seldom
FEWEST_REPEATED = 4  # with fewer sales in common, two files may be alike by chance
BY_CHANCE = 0.01  # near matches must be less likely than this, given how alike the file's own rows are
SAMPLE = 2_000  # rows that show how alike they are
_STRIDE = np.uint64(0x9E3779B97F4A7C15)  # odd, so the copies of a key never meet


@dataclass
class Linkage:
    """Pairs `offered` sales with `stored` ones. `_facts` holds the first, the second, and a sample of `matched`."""

    offered: Sequence[Content]
    origin: Origin
    stored: Sequence[Stored]
    matched: Sequence[Stored]  # with the rest of the same batch, by id or to the letter
    outdated: Mapping[Origin, Sequence[int]]  # the facts that an import read from another column than today's

    def __post_init__(self) -> None:
        count, rows = len(self.offered), [*self.stored, *self.matched[:: len(self.matched) // SAMPLE + 1]]
        self.pairs: dict[int, Stored] = {}
        origins = [*[self.origin] * count, *(row.origin for row in rows)]
        self._facts = Facts.of([*self.offered, *(row.content for row in rows)], origins)
        self._is_free = np.arange(len(origins)) < count + len(self.stored)
        self._is_offered = np.arange(len(origins)) < count
        self._of_the_batch = np.flatnonzero(self._is_offered | ~self._is_free)
        self._is_request = np.array([origin.is_request for origin in origins])
        self._stands = np.array([*[False] * count, *(row.stands for row in rows)])
        for position, row in enumerate(self.stored, count):
            if facts := self.outdated.get(row.origin):
                self._facts.hashes[position, facts] = 0

    def link_equal(self) -> None:
        """Sales that stand come before those withdrawn or undone, and files before requests, which say less."""
        for stands in (self._stands, ~self._stands & ~self._is_offered):
            for is_request in (False, True):
                self._link_agreeing(stands & (self._is_request == is_request), is_request)
        if not self.origin.is_request:
            count = len(self.offered)
            days = np.array([row.content.day for row in self.stored], np.float64) // 1
            arrived = np.array([row.recorded_at for row in self.stored]) // SECONDS_A_DAY
            late = np.flatnonzero((days == arrived) & self._is_request[count : count + len(days)])
            for earlier in (*range(1, REPORTED_LATE + 1), 0):
                self._facts.hashes[late + count, DAY] = day_hashes((days[late] - earlier).tolist())
                self._link_agreeing(np.isin(np.arange(len(self._is_free)), late + count), True)

    def _link_agreeing(self, among: Array, are_requests: bool) -> None:
        facts, (ours, theirs) = self._facts, self._free(among)
        if len(ours) and facts.ids[ours, 0].all():  # all from one column, so its other ids are other sales
            theirs = theirs[facts.ids[theirs, 0] != facts.ids[ours[0], 0]]
        if not (len(ours) and len(theirs)):
            return
        if are_requests != self.origin.is_request:  # a caller has its own clock, and may know what a file leaves blank
            facts = replace(facts, hashes=facts.hashes * facts.is_filled)
            facts.hashes[:, TIME] = 0
        shared = facts.known_of_all(ours, theirs)
        if are_requests and self.origin.is_request:  # of two requests, one that says more is another sale
            shared = np.union1d(shared, np.arange(FIRST_COLUMN, facts.hashes.shape[1]))
        comparable = np.flatnonzero(facts.hashes[ours].any(axis=0) & facts.hashes[theirs].any(axis=0))
        if np.isin(comparable, shared).all():  # as between two files: the join says it all
            these, those = _join(facts, ours, theirs, shared)
            fits = (facts.is_filled[these] & facts.is_filled[those])[:, FIRST_COLUMN:].any(axis=1)
            self._link(*(side[fits & ~facts.have_rival_ids(these, those)] for side in (these, those)))
        self._link_one_by_one(facts, ours[self._is_free[ours]], theirs[self._is_free[theirs]], shared)

    def _link_one_by_one(self, facts: Facts, ours: Array, theirs: Array, shared: Array) -> None:
        """Each stored sale, the best described first, takes the likest of those that have its `shared` facts."""
        theirs = theirs[np.argsort(-facts.is_filled[theirs].sum(axis=1), kind="stable")]
        our_keys, their_keys = facts.keys(ours, shared), facts.keys(theirs, shared)
        order = np.argsort(our_keys, kind="stable")
        starts, ends = (np.searchsorted(our_keys[order], their_keys, side) for side in ("left", "right"))
        ours, found = ours[order], ends > starts
        for row, start, end in zip(theirs[found].tolist(), starts[found].tolist(), ends[found].tolist(), strict=True):
            alike = ours[start:end][self._is_free[ours[start:end]]]
            these, that = facts.hashes[alike], facts.hashes[row]
            agrees = ((these == that) | (these == 0) | (that == 0)).all(axis=1) & ~facts.have_rival_ids(row, alike)
            in_common = (facts.is_filled[alike] & facts.is_filled[row])[:, FIRST_COLUMN:].sum(axis=1) * agrees
            if in_common.any():
                self._link(alike[[in_common.argmax()]], np.array([row]))

    def link_changed(self, are_same: bool) -> None:
        """`are_same` is the user's word on what cannot be told."""
        sales = [*self.offered, *(row.content for row in self.matched)]
        days = [sale.day // 1 for sale in sales if sale.day is not None]
        first, last = min(days, default=-np.inf), max(days, default=np.inf) + 1
        within = [row.content.day is None or first <= row.content.day < last for row in self.stored]
        in_period = np.isin(np.arange(len(self._is_free)), np.flatnonzero(within) + len(self.offered))
        most = (len(self.matched) + min(len(self.offered), len(self.stored))) / 2
        for changed, kept, ours, theirs in self._near_pairs():
            fits = self._facts.have_rival_ids(ours, theirs) != bool(changed)
            is_wholesale = fits.sum() > most if changed else fits.sum() >= FEWEST_REPEATED
            among = self._stands & (in_period | (is_wholesale and DAY in changed))
            ours, theirs = (side[fits & among[theirs]] for side in (ours, theirs))
            if not (is_wholesale and are_same):
                fits = self._in_repeated_imports(theirs, among)
                ours, theirs = ours[fits], theirs[fits]
                if not (len(ours) and self._beyond_chance(len(ours), among, kept)):
                    continue
                if is_wholesale and (what := self._doubt(changed)):
                    raise BadInput(
                        f"{len(ours):,} of these sales are stored already, but for their {what}. Import them again "
                        "with --same-sales to correct the stored ones, or with --new-sales to add them."
                    )
            if changed or is_wholesale:  # a few equal sales under other ids are twins
                self._link(ours, theirs)

    def _doubt(self, changed: tuple[int, ...]) -> str | None:
        """What differs, if a shop that sells the same goods again would differ in just that."""
        if DAY in changed or not changed:
            return "date" if changed else "id"
        return "price" if PRICE in changed and self.origin.date is None else None

    def _near_pairs(self) -> Iterator[tuple[tuple[int, ...], Array, Array, Array]]:
        """Facts left out, facts kept, and the pairs that agree in those: none, each, then more of the least alike."""
        facts, (ours, theirs) = self._facts, self._free(self._stands)
        if not (len(ours) and len(theirs)):
            return
        shared = np.setdiff1d(facts.known_of_all(ours, theirs), [TIME, PREDICTION]).tolist()
        shared.sort(key=lambda fact: np.isin(facts.hashes[theirs, fact], facts.hashes[ours, fact]).mean())
        # Most of an item may change, as its text does under another encoding, only if the date and the price stay.
        several = [tuple(shared[:count]) for count in range(2, len(shared))]
        several = [some for some in several if len(some) <= len(shared) / 2 or min(some) >= FIRST_COLUMN]
        for changed in [(), *((fact,) for fact in shared), *several]:
            kept, (ours, theirs) = np.setdiff1d(shared, changed), self._free(self._stands)
            if len(kept) > 1 and not {PRICE, DAY} <= {*changed}:
                these, those = _join(facts, ours, theirs, kept)
                if len(these):
                    yield changed, kept, these, those

    def _in_repeated_imports(self, theirs: Array, among: Array) -> Array:
        """(theirs,) whether the file, with these pairs, would repeat most of the import that each came from."""

        def batch(row: Stored) -> int:  # requests come a few sales at a time, so they count as one
            return 0 if row.origin.is_request else row.import_id

        def batches(positions: Array) -> list[int]:
            return [batch(self.stored[position]) for position in (positions - len(self.offered)).tolist()]

        before, paired = Counter(map(batch, [*self.matched, *self.pairs.values()])), batches(theirs)
        found, there = before + Counter(paired), before + Counter(batches(self._free(among)[1]))
        repeated = {key: count for key, count in found.items() if count >= REPEATED * there[key]}
        is_enough = sum(repeated.values()) >= FEWEST_REPEATED
        return np.array([is_enough and key in repeated for key in paired], bool)

    def _beyond_chance(self, pairs: int, among: Array, kept: Array) -> bool:
        """A binomial test. The chance of a pair comes from how often the file's own rows agree in the `kept` facts."""
        from scipy.special import bdtrc

        ours, theirs = self._free(among)
        _, copies = np.unique(self._facts.keys(self._of_the_batch, kept), return_counts=True)
        rows = copies.sum()
        of_two_rows = min((copies @ (copies - 1) + 1) / max(rows * (rows - 1), 1), 1)  # plus one, or a few rows prove 0
        chance = min(1 - (1 - of_two_rows) ** len(ours), (copies[copies > 1].sum() + 1) / rows)
        return bool(bdtrc(pairs - 1, len(theirs), chance) < BY_CHANCE)

    def _free(self, among: Array) -> tuple[Array, Array]:
        return np.flatnonzero(self._is_free & self._is_offered), np.flatnonzero(self._is_free & among)

    def _link(self, ours: Array, theirs: Array) -> None:
        self._is_free[ours] = self._is_free[theirs] = False
        rows = [self.stored[position] for position in (theirs - len(self.offered)).tolist()]
        self.pairs |= dict(zip(ours.tolist(), rows, strict=True))


def _join(facts: Facts, ours: Array, theirs: Array, on: Array) -> tuple[Array, Array]:
    """The sales that agree in these facts, paired one for one."""
    our_keys, their_keys = (_numbered(facts.keys(side, on)) for side in (ours, theirs))
    _, here, there = np.intersect1d(our_keys, their_keys, assume_unique=True, return_indices=True)
    return ours[here], theirs[there]


def _numbered(keys: Array) -> Array:
    """Equal keys made distinct by their order, so that a join pairs them one for one."""
    order = np.argsort(keys, kind="stable")
    copy = np.empty(len(keys), np.uint64)
    copy[order] = np.arange(len(keys)) - np.searchsorted(keys[order], keys[order])
    return np.asarray(keys + copy * _STRIDE)
