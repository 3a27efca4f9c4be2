"""Results as table and plot nodes."""

from collections.abc import Mapping, Sequence
from typing import Any

import slicer
import vtk

from gliomakit.learning.figures import FIGURE_TITLES
from gliomakit.scene.volumes import Node
from gliomakit.scene.workspace import Workspace


def update_table_node(node: Node, columns: Mapping[str, Sequence[Any]]) -> None:
    """Make these the node's columns. A column of floats is numeric; any other is text."""
    with slicer.util.NodeModify(node):
        node.RemoveAllColumns()
        for name, values in columns.items():
            numeric = all(isinstance(value, float) for value in values)
            column = vtk.vtkDoubleArray() if numeric else vtk.vtkStringArray()
            column.SetName(name)
            for value in values:
                column.InsertNextValue(value if numeric else str(value))
            node.AddColumn(column)
        node.SetUseColumnTitleAsColumnHeader(True)
        node.SetLocked(True)


def table_of_rows(workspace: Workspace, role: str, name: str, rows: Sequence[Mapping[str, Any]]) -> Node:
    node = workspace.output(role, "vtkMRMLTableNode", name)
    keys = rows[0] if rows else ()
    update_table_node(node, {key: ["" if row[key] is None else row[key] for row in rows] for key in keys})
    return node


def validation_table(workspace: Workspace, role: str, name: str, validations: Mapping[str, Any]) -> Node:
    """A column of held-out figures for each validation, and one of their intervals."""
    columns = {"Held-out patients": list(FIGURE_TITLES.values())}
    for title, validation in validations.items():
        intervals = [validation["intervals"].get(key) for key in FIGURE_TITLES]
        columns[title] = ["" if validation[key] is None else f"{validation[key]:.2f}" for key in FIGURE_TITLES]
        heading = f"{title}: 95% interval" if len(validations) > 1 else "95% interval"
        columns[heading] = ["{:.2f} to {:.2f}".format(*interval) if interval else "" for interval in intervals]
    node = workspace.output(role, "vtkMRMLTableNode", name)
    update_table_node(node, columns)
    return node


def plot_curve(
    workspace: Workspace,
    role: str,
    title: str,
    columns: Mapping[str, Sequence[float]],
    colors: Sequence[Sequence[int]] = ((25, 90, 190),),
    labels: Sequence[str] = (),
) -> Node:
    """A chart of each further column against the first. Points with `labels` get a marker, and that tooltip."""
    x_name, *y_names = columns
    table = workspace.output(f"{role}.table", "vtkMRMLTableNode", f"{title} points")
    numbers: dict[str, Sequence[Any]] = {name: [float(value) for value in values] for name, values in columns.items()}
    update_table_node(table, numbers | ({"Label": labels} if labels else {}))
    chart = workspace.output(role, "vtkMRMLPlotChartNode", f"{title} chart")
    for number, (y_name, color) in enumerate(zip(y_names, colors, strict=True)):
        name = y_name if len(y_names) > 1 else title
        series = workspace.output(f"{role}.series{number or ''}", "vtkMRMLPlotSeriesNode", name)
        series.SetAndObserveTableNodeID(table.GetID())
        series.SetXColumnName(x_name)
        series.SetYColumnName(y_name)
        series.SetLabelColumnName("Label" if labels else "")
        series.SetPlotType(series.PlotTypeScatter)
        series.SetMarkerStyle(series.MarkerStyleCircle if labels else series.MarkerStyleNone)
        series.SetColor(*(part / 255 for part in color))
        if not chart.HasPlotSeriesNodeID(series.GetID()):
            chart.AddAndObservePlotSeriesNodeID(series.GetID())
    chart.SetTitle(title)
    chart.SetXAxisTitle(x_name)
    chart.SetYAxisTitle(y_names[0])
    chart.SetLegendVisibility(len(y_names) > 1)
    return chart


def show_table_and_chart(table: Node, chart: Node) -> None:
    """Switch to the layout that has slices, a plot and a table; without a `chart`, to slices and a table."""
    logic = slicer.app.applicationLogic()
    if layout := slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLLayoutNode"):
        layout.SetViewArrangement(
            layout.SlicerLayoutFourUpPlotTableView if chart else layout.SlicerLayoutFourUpTableView
        )
    logic.GetSelectionNode().SetActiveTableID(table.GetID())
    logic.PropagateTableSelection()
    if chart:
        logic.GetSelectionNode().SetActivePlotChartID(chart.GetID())
        logic.PropagatePlotChartSelection()
