"""A patient's timeline as table and plot nodes."""

from typing import Any

import numpy as np

from gliomakit.core.components import Component
from gliomakit.response.records import weeks_of
from gliomakit.scene import tables
from gliomakit.scene.workspace import Workspace

PLOTS = {
    "volumes": "Component volumes",
    "spd": "Sum of products of diameters",
    "recurrence": "Probability of recurrence",
}


def call_of(row: dict[str, Any]) -> str:
    """The category, and what qualifies it."""
    remarks = {
        "reader": row["category"] != row["rule_category"],
        "prelim.": row["preliminary"] and not row["confirmed"],
    }
    return " ".join([row["category"], *(f"({word})" for word, holds in remarks.items() if holds)])


def spd_mm2(row: dict[str, Any]) -> float | None:
    sums = [row[key] for key in ("spd_mm2", "nonenhancing_spd_mm2") if row[key] is not None]
    return sum(sums) if sums else None


def probability(row: dict[str, Any]) -> float | None:
    return (row.get("recurrence") or {}).get("probability")


def show(workspace: Workspace, rows: list[dict[str, Any]]) -> None:
    update(workspace, rows)
    tables.show_table_and_chart(workspace.node("timeline_table"), workspace.node(f"{workspace.get('plot')}_chart"))


def update(workspace: Workspace, rows: list[dict[str, Any]]) -> None:
    volumes = {one: [(row["volumes_ml"] or {}).get(one.key) for row in rows] for one in Component}
    numbers = {
        "SPD (mm²)": list(map(spd_mm2, rows)),
        **{f"{one.title} (mL)": values for one, values in volumes.items()},
        "Probability of recurrence": list(map(probability, rows)),
    }
    columns = {
        "Date": [row["date"] for row in rows],
        "RANO": list(map(call_of, rows)),
        **{name: [np.nan if v is None else round(float(v), 3) for v in values] for name, values in numbers.items()},
        "Flags": ["; ".join(flag["reason"] for flag in row["flags"]) for row in rows],
        "Reason": [row["reason"] for row in rows],
    }
    name = f"Timeline of {rows[0]['patient']}"
    tables.update_table_node(workspace.output("timeline_table", "vtkMRMLTableNode", name), columns)
    _plot(
        workspace, "volumes", "Volume (mL)", rows, {one.title: (values, one.color) for one, values in volumes.items()}
    )
    _plot(workspace, "spd", "SPD (mm²)", rows, {"SPD": (numbers["SPD (mm²)"], (0, 130, 150))})
    chart = _plot(
        workspace, "recurrence", "Probability", rows, {"Recurrence": (list(map(probability, rows)), (150, 40, 170))}
    )
    chart.SetYAxisRangeAuto(False)
    chart.SetYAxisRange(0, 1)


def _plot(workspace: Workspace, kind: str, unit: str, rows: list[dict[str, Any]], curves: dict[str, Any]) -> Any:
    """Visits without a value are left out. The title lists the calls, and each point's tooltip gives its own."""
    known = [place for place, value in enumerate(next(iter(curves.values()))[0]) if value is not None]
    weeks = weeks_of(rows).tolist()
    columns = {f"Weeks from {rows[0]['date']}": weeks} | {name: values for name, (values, _) in curves.items()}
    chart = tables.plot_curve(
        workspace,
        f"{kind}_chart",
        PLOTS[kind],
        {name: [values[place] for place in known] for name, values in columns.items()},
        colors=[color for _, color in curves.values()],
        labels=[f"{rows[place]['date']}: {call_of(rows[place])}" for place in known],
    )
    chart.SetTitle(f"{rows[0]['patient']}: {', '.join(map(call_of, rows))}")
    chart.SetYAxisTitle(unit)
    return chart
