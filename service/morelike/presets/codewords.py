"""Gosselin's online kernel learning, as published. docs/codewords.md has the maths."""

from collections.abc import Collection

from morelike.features.pixel_sets import PIXEL_SETS, SETS
from morelike.learning.base import Group
from morelike.learning.classifiers import Svm
from morelike.learning.learner import Learner
from morelike.learning.pools.histogram_bins import AlignedBins, BinPool, MeanOverlap
from morelike.learning.suggestions import PrecisionOriented
from morelike.presets.base import Preset

STEPS_FOR_EACH_POOL = 32


def learner_over(sets: Collection[str]) -> Learner:
    """Algorithm 1 runs in each pool, and the pools' kernels count equally."""
    pools = [BinPool(name) for name in sets]
    selector = AlignedBins(STEPS_FOR_EACH_POOL, weight=1 / len(pools))
    return Learner(
        groups=[Group([pool], selector) for pool in pools],
        classifier=Svm(cost=1.5, balanced=True),
        suggester=PrecisionOriented(),
        opening=MeanOverlap(pools),
        sample_size=0,
    )


PRESET = Preset("codewords", (PIXEL_SETS,), learner_over(SETS))
