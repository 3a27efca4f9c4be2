"""False refusals and misses of export's lesion check, on real patients with simulated changes."""

from collections import Counter, defaultdict

import numpy as np
from scipy import ndimage

from gliomakit.core.resample import resample
from gliomakit.export.lesion_change import measure_lesion_change
from gliomakit.io.images import read_volume
from gliomakit.prepare.coarse import coarsened
from Testing.benchmarks.timing import data_folder, use_one_core
from Testing.lesion_changes import CHANGES, CONTRASTS, LabelledPatient, read_patient, simulate_change, simulate_rescan


def generate_references(patient, seed):
    """Yield the anatomy's contrast, the reference's contrast, the condition and the reference."""
    for index, contrast in enumerate(CONTRASTS):
        image, first_seed = patient.images[contrast], 100 * seed + 10 * index
        yield "t1ce", contrast, "unchanged", image
        yield "t1ce", contrast, "rescan, 6 mm slices", simulate_rescan(image, first_seed, slice_mm=6)
        rescan = simulate_rescan(image, first_seed + 1)
        for anatomy in CONTRASTS:
            yield anatomy, contrast, "rescan", rescan
        for change_seed, change in enumerate(CHANGES, first_seed + 2):
            changed = simulate_rescan(simulate_change(patient, contrast, change), change_seed)
            for anatomy in dict.fromkeys(("t1ce", contrast)):
                yield anatomy, contrast, change, changed


def print_refusal_counts(patients):
    counts = defaultdict(Counter)
    for seed, patient in enumerate(patients):
        plans = {contrast: patient.make_plan(contrast) for contrast in CONTRASTS}
        for anatomy, contrast, condition, reference in generate_references(patient, seed):
            change = measure_lesion_change(plans[anatomy], reference)
            counts[anatomy, contrast][condition] += change.exceeds_limit
            if change.exceeds_limit and condition not in CHANGES:
                print(f"False refusal: patient {seed}, {anatomy} onto {contrast}, {condition}: {change}", flush=True)
    print(f"Refused, of {seed + 1} patients:")
    for (anatomy, contrast), row in counts.items():
        print(f"{anatomy} onto {contrast}:", "; ".join(f"{condition} {count}" for condition, count in row.items()))


def print_skull_counts(directories):
    """Real series with skull against the head's first contrast. Three spheres in the brain stand in for a lesion."""
    refused, total = Counter(), Counter()
    for directory in directories:
        paths = [path for name in ("t1c", "t1", "t2", "flair") if (path := directory / f"{name}.nii.gz").exists()]
        anatomy, *others = (coarsened(read_volume(path), 2) for path in paths)
        brain = resample(read_volume(directory / "brain_mask.nii.gz"), anatomy.grid, nearest=True).array > 0
        references = [("other series", other) for other in others] + [("rescan", simulate_rescan(anatomy, 0))]
        candidates = np.argwhere(ndimage.distance_transform_edt(brain, anatomy.grid.spacing_mm) > 8)
        for center in np.random.default_rng(0).choice(candidates, 3):
            distance_mm = np.linalg.norm((np.indices(brain.shape).T - center) * anatomy.grid.spacing_mm, axis=-1).T
            labels = anatomy.with_array(brain & (distance_mm < 18))
            plan = LabelledPatient({"anatomy": anatomy}, labels).make_plan("anatomy")
            for condition, reference in references:
                change = measure_lesion_change(plan, reference)
                condition = condition if change else "not comparable"
                total[condition] += 1
                if change and change.exceeds_limit:
                    refused[condition] += 1
                    print(f"False refusal: {directory.name}, {condition}: {change}", flush=True)
    for condition, count in total.items():
        print(f"{len(directories)} heads with skull, {condition}: {refused[condition]} of {count} refused")


if __name__ == "__main__":
    use_one_core()
    directories = sorted(path for path in (data_folder() / "glioma").iterdir() if path.is_dir())
    labels_directory = data_folder() / "glioma_labels"
    print_refusal_counts(read_patient(path, labels_directory / f"{path.name}.nii.gz") for path in directories)
    print_skull_counts(sorted(path.parent for path in (data_folder() / "heads").glob("*/*/brain_mask.nii.gz")))
