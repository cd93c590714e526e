"""Sets each tail to hold 10% of held-out prices: overall, in each price band, for each gap and in each large group."""

import numpy as np

from features.items import Array
from pricing.quantiles import Calibration
from pricing.seen import MISSING, UNSEEN, Experience, Recall

TAIL = 0.103  # a little over a tenth: the served model has learned from more sales than any fold, and errs less
SALES_A_BAND, MOST_BANDS = 600, 8
LARGE_GROUP = 150
# A cell's own correction counts for half with this many rows. A gap is expected to differ; a band or group is not.
HALF_TRUST_GAP, HALF_TRUST = 40, 600
MOST_TELLING = 5  # columns whose absences are also corrected in combination
OPTIMISM = 15  # sales: with this many, errors would look half their size
SWEEPS = 3


def calibrate(
    raw: Array, levels: Array, prices: Array, recall: Recall, real: Array, experience: Experience
) -> Calibration:
    """`raw` holds out-of-fold tails and middles. Made-up rows correct only the gaps."""
    errors = prices - raw[:, 1]
    needed = np.log(np.maximum(np.c_[-errors / raw[:, 0], errors / raw[:, 2]], 1e-3))  # the factor that would reach
    count = int(np.clip(real.sum() // SALES_A_BAND, 1, MOST_BANDS))
    bands = np.quantile(levels[real], np.arange(1, count) / count)
    missing = recall.gaps == MISSING
    sizes = np.minimum(np.abs(errors), np.quantile(np.abs(errors), 0.99))
    costs = np.linalg.lstsq(np.c_[missing.T, np.ones(len(errors))], sizes)[0][:-1]
    telling = np.argsort(-costs, kind="stable")[:MOST_TELLING]
    found = Calibration(
        bands,
        by_band=np.zeros((count, 2)),
        by_gap=np.zeros((len(missing), 3, 2)),
        telling=telling,
        by_pattern=np.zeros((1 << len(telling), 2)),
        by_group=np.zeros((len(experience.table) + 1, 2)),
    )

    band_of = np.searchsorted(bands, levels)
    cells = [(found.by_band[band], real & (band_of == band), HALF_TRUST) for band in range(count)]
    for places in recall.places:
        counts = np.bincount(places[real & (places >= 0)])
        cells += [
            (found.by_group[at], real & (places == at), HALF_TRUST)
            for at in np.argsort(-counts)[:20]
            if counts[at] >= LARGE_GROUP
        ]
    patterns = (1 << np.arange(len(telling))) @ missing[telling]
    gappy = [
        (found.by_gap[line, kind], gaps == kind) for line, gaps in enumerate(recall.gaps) for kind in (MISSING, UNSEEN)
    ]
    gappy += [(found.by_pattern[pattern], patterns == pattern) for pattern in range(1, len(found.by_pattern))]
    cells += [
        (factors, mask, HALF_TRUST if (real & mask).sum() >= LARGE_GROUP else HALF_TRUST_GAP) for factors, mask in gappy
    ]
    cells.append((found.by_band, real, 0))

    indexed = [(factors, np.flatnonzero(mask), half) for factors, mask, half in cells if mask.sum() >= 2 / TAIL]
    for _ in range(SWEEPS):
        for factors, rows, half in indexed:
            rank = int(np.ceil((len(rows) + 1) * (1 - TAIL))) - 1  # the finite-sample rank of conformal prediction
            short = np.partition(needed[rows], rank, axis=0)[rank]
            step = (short + factors) * len(rows) / (len(rows) + half) - factors if half else short
            factors += step
            needed[rows] -= step
    # The blend, the stopping points and these factors were all chosen on the same rows, which flatters a few of them.
    found.by_band[:] += np.log1p(OPTIMISM / real.sum())
    return found
