"""`gliomakit export` and `gliomakit export-test`."""

import argparse
from pathlib import Path
from typing import Any

import gliomakit
from gliomakit.cli.arguments import Commands, Outcome, add_command, add_output, options_of
from gliomakit.core.progress import Progress
from gliomakit.export.receivers import RECEIVERS


def add_to(commands: Commands) -> None:
    export = add_command(commands, "export", "write a map as a bundle for a navigation system", _export)
    export.add_argument("result", type=Path, metavar="DIR", help="the folder that `gliomakit map` wrote")
    add_export_options(export)
    export.add_argument("--labels", type=Path, metavar="FILE", help="labels.nii.gz as edited, or a .seg.nrrd")
    export.add_argument("--targets", type=Path, metavar="FILE", help="an edited copy of targets.mrk.json")
    trial = add_command(commands, "export-test", "write a phantom bundle, to try a navigation system once", _try_site)
    _add_destination(trial)


def add_export_options(parser: argparse.ArgumentParser) -> None:
    _add_destination(parser)
    parser.add_argument(
        "--reference",
        type=Path,
        metavar="DICOM_DIR",
        help="the series that the surgeon navigates on (without it, the bundle is a new study)",
    )
    parser.add_argument("--series", metavar="NUMBER", help="which of several series (default: the one that was mapped)")
    parser.add_argument("--outline", action="store_true", help="burn in only the outline of each region (stealth)")
    parser.add_argument("--other-date", action="store_true", help="accept this patient's series from another day")
    parser.add_argument("--changed-lesion", action="store_true", help="accept a series in which the lesion differs")
    parser.add_argument("--unvalidated", action="store_true", help="accept a model not shown to be better than chance")


def _add_destination(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--to", type=str.lower, required=True, choices=RECEIVERS, help="the system that will import the bundle"
    )
    add_output(parser, "DIR2", "the bundle's folder")


def _export(arguments: argparse.Namespace, progress: Progress) -> Outcome:
    return bundle_written(gliomakit.export_map(**options_of(arguments), progress=progress))


def _try_site(arguments: argparse.Namespace, progress: Progress) -> Outcome:
    from gliomakit.workflows.export import export_site_test

    return bundle_written(export_site_test(**options_of(arguments), progress=progress))


def bundle_written(result: dict[str, Any]) -> Outcome:
    patient = result["patient"]
    lines = [
        f"Bundle for {result['receiver_title']}, patient {patient['name']} ({patient['id']}): {result['folder']}",
        *([f"  {result['stamp']}"] if result["stamp"] else []),
        *(f"  {region['name']}: {region['volume_ml']:.1f} mL" for region in result["regions"]),
        *("  {}: LPS {:z.1f}, {:z.1f}, {:z.1f} mm".format(t["name"], *t["lps"]) for t in result["targets"]),
        f"Read back and checked. Print {result['sheet']}",
    ]
    return result, "\n".join(lines)
