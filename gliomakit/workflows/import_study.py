"""The roles of one study's images: as proposed, and as the user's tables correct them."""

from collections.abc import Sequence
from functools import cache
from itertools import combinations

from gliomakit.core.errors import InputError
from gliomakit.core.roles import WEIGHTED
from gliomakit.io.contrast_table import TableRow, images_in
from gliomakit.io.dicom_conversion import Converted
from gliomakit.io.dicom_roles import Roles, is_named_native, propose_roles
from gliomakit.io.images import read_volume
from gliomakit.io.imported_cases import Record
from gliomakit.prepare.contrast_recognition import compute_enhancement_log_odds

_MAX_NATIVE_LOG_ODDS = -2.3  # odds of 10 to 1 against enhancement


def choose_roles(
    images: Sequence[Converted], earlier: Record | None, own_rows: Sequence[TableRow], given: Sequence[TableRow]
) -> tuple[Roles, dict[str, str], list[str]]:
    """The roles, each image's reason, and doubts. `own_rows` are from the cohort's table, which `given` overrule."""

    @cache
    def get_log_odds(image: Converted) -> float:
        return compute_enhancement_log_odds(read_volume(image.path)) if image.path else 0.0

    proposed, reasons = propose_roles(images, lambda image: get_log_odds(image) < _MAX_NATIVE_LOG_ODDS)
    doubtful = proposed["t1"][0] if "t1" in proposed and not is_named_native(proposed["t1"][0]) else None
    if doubtful and get_log_odds(doubtful) > 0:
        reasons[proposed.pop("t1")[0].label] = "T1-weighted and looks enhanced, but its header does not say so"
    # A gap in the cohort's own table is no decision against a series that has arrived, or been mended, since.
    arrived = {role for role, chosen in proposed.items() if earlier and not earlier.offered(chosen[0])}
    deciding = {role: row for row in own_rows for role, cell in row.cells.items() if cell or role not in arrived}
    deciding |= {role: row for row in given for role in row.cells}
    roles = proposed | {role: images_in(row, role, images) for role, row in deciding.items()}
    _keep_one_weighting(roles, deciding, given)
    for role, chosen in roles.items():
        for image in set(chosen) ^ set(proposed.get(role, ())):
            reasons[image.label] += f"; the table {'makes it' if image in chosen else 'takes it from'} {role}"
    roles = {role: chosen for role, chosen in roles.items() if chosen}
    doubts = [f"has a bad series {one.label} ({one.description}): {one.problem}." for one in images if one.problem]
    if doubtful and [doubtful] not in roles.values() and "t1" not in proposed:
        doubts.append(
            f"has a T1, series {doubtful.label}, that looks enhanced but is not marked so. Look at it in unused/, and "
            "enter it in the table as t1c or, if what is bright is blood, as t1."
        )
    elif doubtful and "t1c" not in roles and roles.get("t1") == [doubtful]:
        doubts.append(f"has no t1c. If its t1, series {doubtful.label}, is enhanced, correct the table.")
    elif not roles:
        doubts.append("has no series that was recognized. series.csv says why; enter their roles in the table.")
    return roles, reasons, doubts


def _keep_one_weighting(roles: Roles, deciding: dict[str, TableRow], given: Sequence[TableRow]) -> None:
    """A series that is corrected from t1 to t1c must not stay the t1 too. The role with the later word keeps it."""
    rank = {role: (role in deciding) + (deciding.get(role) in given) for role in WEIGHTED}
    for loser, winner in combinations(sorted(WEIGHTED, key=rank.__getitem__), 2):
        if roles.get(loser) and roles[loser] == roles.get(winner):
            if rank[loser] == rank[winner]:
                row, label = deciding[winner], roles[loser][0].label
                raise InputError(f"{row.place}: series {label} of {row.case} is both {loser} and {winner}. Empty one.")
            roles[loser] = []
