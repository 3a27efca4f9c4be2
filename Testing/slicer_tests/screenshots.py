"""Draws the pictures of docs/slicer.md in the headless host: `python -m Testing.slicer_tests.screenshots`."""

import tempfile
from pathlib import Path

import slicer
from PIL import Image
from PySide6 import QtCore, QtWidgets

from Testing.host.application import REPOSITORY, Host
from Testing.host.proxy import unwrap
from Testing.host.user import click_cell, pick, type_in_cell
from Testing.host.views import SIZE

PANEL_WIDTH = 460


def grab(host, widget):
    """The widget as a QImage, with the scratch folder shown as `~`."""
    folder, kinds = slicer.app.cachePath, (QtWidgets.QLineEdit, QtWidgets.QLabel)
    texts = {one: one.text() for kind in kinds for one in unwrap(widget).findChildren(kind) if folder in one.text()}

    def write(shown):
        for child, text in texts.items():
            with QtCore.QSignalBlocker(child):
                child.setText(text.replace(folder, shown))

    write("~")
    shot = host.screenshot(widget)
    assert not any(folder in child.text() for child in texts)
    write(folder)
    return shot


def save(host, step, name, views=("Red", "Green")):
    """One step's panel, beside slice views."""
    for other in step.panel.steps:
        if hasattr(other.ui, "section"):
            other.ui.section.collapsed = other is not step
    unwrap(step.panel.parent).resize(PANEL_WIDTH, 1200)
    host.qt.processEvents()
    shot = grab(host, step.widget)
    panel = Image.frombuffer("RGB", shot.size().toTuple(), shot.constBits(), "raw", "RGB", shot.bytesPerLine())
    height = max(panel.height, SIZE[1] if views else 0)
    picture = Image.new("RGB", (panel.width + SIZE[0] * len(views), height))
    picture.paste(panel.getpixel((0, panel.height - 1)), (0, 0, panel.width, height))
    picture.paste(panel)
    for number, view in enumerate(views):
        corner = panel.width + SIZE[0] * number, (height - SIZE[1]) // 2
        picture.paste(Image.fromarray(host.views[view].render()), corner)
    picture.save(REPOSITORY / "docs" / "images" / f"slicer-{name}.png", optimize=True)


def main(folder):
    from gliomakit.io.images import read_volume
    from gliomakit.phantom.dicom_tree import write_study
    from gliomakit.phantom.patient import make_patient

    host = Host(folder)
    widget = host.open_module("GliomaTextureMap")
    logic = widget.logic

    def run(button):
        host.run(widget, button)
        assert not host.dialogs, host.dialogs

    run(widget.demo.ui.demoButton)
    save(host, widget.images, "images")
    run(widget.map.ui.mapButton)
    save(host, widget.map, "map")
    widget.export.ui.outputPath.currentPath = str(folder / "bundle")
    run(widget.export.ui.exportButton)
    save(host, widget.export, "export", views=())
    pick(widget.feature.ui.contrastBox, "T2")
    run(widget.feature.ui.featureButton)
    save(host, widget.feature, "feature")

    pick(widget.map.ui.overlayBox, "None")
    ui, truth = widget.biopsies.ui, read_volume(logic.workspace.path("case_folder") / "true_density.nii.gz")
    points, target = ui.pointsSelector.addNode(), logic.node("targets").GetNthControlPointPositionWorld(0)
    host.qt.processEvents()
    for row, shift_mm in enumerate((0, 12, -12)):
        ras = [target[0], target[1] + shift_mm, target[2]]
        points.AddControlPoint(ras, f"B{row + 1}")
        type_in_cell(ui.table, row, 1, f"{100 * truth.at([ras])[0]:.0f}")
    ui.patientEdit.text, ui.cohortPath.currentPath = "P01", str(folder / "study")
    ui.section.collapsed = False
    click_cell(ui.table, 0, 0)
    save(host, widget.biopsies, "biopsies")

    widget.train.ui.outputPath.currentPath = str(folder / "study.model")
    run(widget.train.ui.trainButton)
    save(host, widget.train, "train", views=())

    host.close_scene()
    write_study(make_patient(1, skull=True), folder / "dicom", "P02")
    ui = widget.importing.ui
    ui.dicomPath.currentPath, ui.cohortPath.currentPath = str(folder / "dicom"), str(folder / "study")
    run(ui.importButton)
    save(host, widget.importing, "import", views=())
    run(ui.openButton)
    widget.images.selectors["lesion"].setCurrentNode(None)
    run(widget.prepare.ui.segmentButton)
    save(host, widget.prepare, "prepare")
    assert not host.take_errors()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="tutorial-") as scratch:
        main(Path(scratch))
