"""From the evidence about a subject's candidates to which of them pass."""

from typing import NamedTuple

import numpy as np
from scipy.special import log_expit

from maskstream_core.engine.grounding import settings


class Weighed(NamedTuple):
    odds: np.ndarray
    """(N,) by which to compare them: the best's are 0, and those of one that failed are minus infinity."""
    beliefs: np.ndarray
    """(N,) the probability that each fits, or 0 for one that failed."""
    shortfalls: np.ndarray
    """(N, details) by how much each detail's evidence is too weak."""


def weigh(
    kinds: np.ndarray, is_found: np.ndarray, evidence: np.ndarray, is_firm: np.ndarray, *, several: bool, has_cues: bool
) -> Weighed:
    """`kinds` are the (N,) odds of being what the noun names, and `evidence` is for (N, details).

    A detail that is not firm can only put one candidate behind another.
    """
    bars = np.where(is_firm, -settings.DETAIL_TRUST, -np.inf)
    if several:
        bars = np.clip(evidence.max(0) - settings.DETAIL_LEAD, bars, 0)
    shortfalls = (bars - evidence).clip(0)
    passed = ~shortfalls.any(1)
    merits = log_expit(kinds - settings.FOUND_DOUBT * is_found)
    # Once a detail is plain in two candidates, that it is plainer in one says nothing.
    merits += log_expit(evidence + settings.DETAIL_BY_CHANCE).sum(1)
    merits -= merits[passed].max(initial=merits.min())
    if not several:
        passed &= merits > -(settings.RIVAL_LEAD_WITH_CUES if has_cues else settings.RIVAL_LEAD)
    beliefs = np.exp(log_expit(kinds) + log_expit(settings.DETAIL_TRUST + evidence[:, is_firm]).sum(1))
    return Weighed(np.where(passed, merits, -np.inf), beliefs * passed, shortfalls)


def support(evidence: np.ndarray) -> np.ndarray:
    """(N,) how far it raises the odds of a doubtful proposal that it has the very details that were asked for."""
    return (log_expit(evidence + settings.DETAIL_BY_CHANCE) - log_expit(settings.DETAIL_BY_CHANCE)).sum(1).clip(0)
