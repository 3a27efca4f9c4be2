"""Real DICOM studies through `import`, `map` and `export` with no option, by a proxy model of T1+C and T2.

The output directory keeps each study's report and target sheet, to look at.
"""

import argparse
import logging
from pathlib import Path

import gliomakit
from Testing.benchmarks.timing import data_folder, print_heading, print_row


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("studies", nargs="*", type=Path, help="DICOM directories; by default, the ReMIND test data")
    arguments, cohort = parser.parse_args(), data_folder() / "glioma"
    logging.disable(logging.WARNING)
    model = gliomakit.train(cohort, cohort / "biopsies.csv", arguments.out / "model", contrasts=["t1c", "t2"])
    print_heading("Study", "Lesion (mL)", "Targets", "Targets that miss a rule", "Warnings on the sheet")
    for dicom in arguments.studies or sorted((data_folder() / "remind").iterdir()):
        directory = arguments.out / dicom.name
        gliomakit.import_dicom(dicom, directory / "cohort")
        case = next((directory / "cohort").glob("*/t1c.nii.gz")).parent
        result = gliomakit.map_case(model["model"], case, directory / "map")
        bundle = gliomakit.export_map(directory / "map", directory / "bundle", reference=dicom, to="brainlab")
        lesion_ml = sum(ml or 0 for name, ml in result["volumes_ml"].items() if name != "tumor_rich_non_enhancing")
        counts = (
            len(bundle["targets"]),
            sum(bool(t["missed_rules"]) for t in result["targets"]),
            len(bundle["warnings"]),
        )
        print_row(dicom.name, f"{lesion_ml:.1f}", *map(str, counts))


if __name__ == "__main__":
    main()
