"""The CNN's dense map of three real lesions, against the same network patch by patch."""

import time
from functools import partial

import numpy as np

from gliomakit.mapping.cnn import CNN
from Testing.benchmarks.cnn import CONTRASTS, cohort, lesion_cells
from Testing.benchmarks.peers import Comparison
from Testing.benchmarks.timing import cpu_seconds


def patch_by_patch(method, arrays, case, cells):
    """In batches that are small enough to stay in the processor's cache, which is the quickest way."""
    extract = method.extractor(case, cells)
    batches = np.split(cells.indices, range(64, len(cells.indices), 64))
    return np.concatenate([method.predict(arrays, extract(batch))["probability"] for batch in batches])


def compare(scratch):
    cases, examples = cohort(3)
    method = CNN(CONTRASTS, epochs=4)
    arrays, patches_s, dense_s = method.fit(examples), 0, 0
    for case in cases:
        cells = lesion_cells(case)
        dense, start = partial(method.predict_cells, arrays, case, cells), time.process_time()
        expected = patch_by_patch(method, arrays, case, cells)
        patches_s += time.process_time() - start
        dense_s += cpu_seconds(dense)
        assert np.nanstd(expected) > 0.01
        np.testing.assert_allclose(dense()["probability"], expected, atol=1e-5)
    yield Comparison("CNN map of three lesions", "our network, in batches of patches", dense_s, patches_s, 50)
