"""From a DICOM export to a cohort of case folders, with a table of contrasts that the user can correct."""

import logging
import math
import shutil
import tempfile
import warnings
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil

from gliomakit.core.errors import InputError
from gliomakit.core.progress import SILENT, Progress, core_count, in_parallel
from gliomakit.io import contrast_table, imported_cases
from gliomakit.io.cache import CACHE_FOLDER
from gliomakit.io.contrast_table import TABLE_FILE, TableRow
from gliomakit.io.dicom_conversion import convert_study
from gliomakit.io.dicom_headers import Study, find_studies
from gliomakit.io.imported_cases import Record
from gliomakit.io.output import staged_output
from gliomakit.io.sheets import write_sheet
from gliomakit.workflows.import_study import choose_roles

SERIES_FILE = "series.csv"

_SERIES_COLUMNS = ("series", "description", "size", "role", "reason")
_MOST_SERIES_AT_ONCE = 4
_BYTES_PER_STUDY = 10**9  # dcm2niix holds a long series several times over

log = logging.getLogger(__name__)


def import_dicom(
    dicom_dir: str | Path,
    out: str | Path,
    *,
    table: str | Path | None = None,
    choices: Mapping[str, Mapping[str, str]] | None = None,
    overwrite: bool = False,
    progress: Progress = SILENT,
) -> dict[str, Any]:
    """Make one case of each MR study under `dicom_dir`, in the cohort `out`, which may hold other cases already.

    Roles are proposed. The cohort's own `contrasts.csv` overrules the proposal, another such `table` overrules that,
    and `choices` (`{case: {role: cell}}`) all. Replacing a case needs `overwrite`, and keeps the user's files in it.
    """
    dicom_dir, out = Path(dicom_dir), Path(out)
    as_read = _last_changes(out, [TABLE_FILE])
    own_rows = contrast_table.read_table(out / TABLE_FILE) if (out / TABLE_FILE).exists() else []
    given = contrast_table.read_table(Path(table)) if table else []
    given += [_chosen_row(case, cells) for case, cells in (choices or {}).items()]
    records = imported_cases.find_records(out)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # pydicom's, on vendors' tags
        studies, skipped = find_studies(dicom_dir, progress.part(0, 0.4))
        names = imported_cases.name_cases(studies, records, [TABLE_FILE, SERIES_FILE])
        if not overwrite and (present := [out / name for name in names.values() if (out / name).exists()]):
            raise InputError(f"{present[0]} exists already. Choose another place for output, or pass --overwrite.")
        if stray := [row for row in given if not row.study and not any(_is_about(row, *c) for c in names.items())]:
            raise InputError(f"{stray[0].place}: no case is named {stray[0].case!r}. Use: {', '.join(names.values())}.")
        patients = sorted({name.partition("/")[0] for name in names.values()})
        as_read |= _last_changes(out, patients)
        # A series.csv that no import wrote is not ours to replace.
        may_replace = overwrite or bool(records or own_rows) or not (out / SERIES_FILE).exists()
        inputs = [dicom_dir, *{study.folder for study in studies}]
        with (
            staged_output(out, [*patients, TABLE_FILE, SERIES_FILE], may_replace, inputs) as staging,
            _conversions(out, staging) as cache,
        ):

            def import_study(study: Study) -> tuple[Record, TableRow, list[str], bool]:
                name, earlier = names[study], records.get(names[study])
                series_at_once = min(_MOST_SERIES_AT_ONCE, math.ceil(core_count() / len(studies)))
                images, finished = convert_study(study, cache, series_at_once, progress.muted())
                corrections = ([row for row in group if _is_about(row, study, name)] for group in (own_rows, given))
                roles, reasons, doubts = choose_roles(images, earlier, *corrections)
                (staging / name).mkdir(parents=True, exist_ok=True)
                imported_cases.clear_case(staging / name, study, images, earlier, roles, out / name)
                record = imported_cases.write_case(staging / name, study, images, roles, reasons)
                cells = {role: contrast_table.cell_of(chosen) for role, chosen in roles.items()}
                return record, TableRow(name, study.key, cells), doubts, finished

            for patient in (patient for patient in patients if (out / patient).exists()):
                try:
                    shutil.copytree(out / patient, staging / patient, symlinks=True)
                except shutil.Error as error:  # a list with an entry for each file
                    raise OSError(f"{out / patient} cannot be updated: {error.args[0][0][2]}.") from error
            at_once = max(1, psutil.virtual_memory().available // _BYTES_PER_STUDY)
            results = in_parallel(import_study, studies, progress.part(0.4, 1), "Converting", at_once)
            rows = [row for row in own_rows if not any(_is_about(row, *case) for case in names.items())]
            if picked_up := sum(finished for *_, finished in results):
                log.info("%d of %d studies were converted by an earlier run.", picked_up, len(studies))
            for record, row, doubts, _ in results:
                records[row.case] = record
                rows.append(row)
                for doubt in doubts:
                    log.warning("%s %s", row.case, doubt)
            contrast_table.write_table(sorted(rows, key=lambda row: row.case), staging / TABLE_FILE)
            lines = (
                [name, *map(line.get, _SERIES_COLUMNS)] for name in sorted(records) for line in records[name].series
            )
            write_sheet(staging / SERIES_FILE, ["case", *_SERIES_COLUMNS], lines)
            if changed := sorted(as_read.items() ^ _last_changes(out, [TABLE_FILE, *patients]).items()):
                raise InputError(f"{changed[0][0]} changed during the import, which would undo that. Run it again.")
    for line in (*skipped, *_doubts(names)):
        log.warning(line)
    used = [role for role in contrast_table.ROLES if any(row.cells.get(role) for row in rows)]
    return {
        "table": str(out / TABLE_FILE),
        "columns": contrast_table.shown_roles(rows),
        "cases": [_summary(study, out, name, records[name], used) for study, name in names.items()],
        "skipped": skipped,
    }


@contextmanager
def _conversions(out: Path, staging: Path) -> Iterator[Path]:
    """A folder beside the cohort for converted series. It stays if the import fails, for the next run to go on from."""
    folder = out.resolve().parent / CACHE_FOLDER / f"import-{out.resolve().name}"
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError:  # only the cohort itself may be written to
        folder = Path(tempfile.mkdtemp(dir=staging))
    yield folder
    shutil.rmtree(folder)
    with suppress(OSError):
        (out.resolve().parent / CACHE_FOLDER).rmdir()


def _last_changes(out: Path, names: Sequence[str]) -> dict[Path, int]:
    """Patients' folders are replaced by copies, which lack an outline that was saved meanwhile."""
    paths = (path for name in names for path in (out / name, *(out / name).rglob("[!.]*")))
    return {path: path.stat().st_mtime_ns for path in paths if path.is_file()}


def _chosen_row(case: str, cells: Mapping[str, str]) -> TableRow:
    if unknown := [role for role in cells if role not in contrast_table.ROLES]:
        raise InputError(f"{unknown[0]!r} is no role. Choose from: {', '.join(contrast_table.ROLES)}.")
    return TableRow(case, "", {role: str(cell) for role, cell in cells.items()}, "The chosen roles")


def _is_about(row: TableRow, study: Study, name: str) -> bool:
    return row.study == study.key if row.study else row.case.casefold() == name.casefold()


def _doubts(names: dict[Study, str]) -> list[str]:
    folders = defaultdict(set)
    for study, name in names.items():
        folders[study.origin.patient_id].add(name.partition("/")[0])
    return [
        f"{' and '.join(sorted(patients))} share a patient ID but differ in name or birth date, so they are kept "
        "apart. If they are one person, move them into one patient folder, with a subfolder for each date."
        for patient_id, patients in folders.items()
        if patient_id and len(patients) > 1
    ]


def _summary(study: Study, out: Path, name: str, record: Record, used: Sequence[str]) -> dict[str, Any]:
    labels = {role: [line["series"] for line in record.series if role in line["role"].split()] for role in used}
    return {
        "case": name,
        "folder": str(out / name),
        "patient_id": study.origin.patient_id,
        "study_date": study.origin.study_date,
        "roles": {role: found for role, found in labels.items() if found},
        "gaps": [role for role, found in labels.items() if not found],
        "series": [{column: line[column] for column in _SERIES_COLUMNS} for line in record.series],
    }
