"""Draws the pictures of docs/slicer-srano.md in the headless host: `python -m Testing.slicer_tests.srano.screenshots`.

An argument names a folder in which the demos are kept between runs.
"""

import sys
import tempfile
from pathlib import Path

from Testing.host.application import Host
from Testing.host.user import click_cell, pick
from Testing.slicer_tests.screenshots import save


def main(folder):
    host = Host(folder)
    widget = host.open_module("SRANOClassifier")

    def run(button):
        host.run(widget, button)
        assert not host.dialogs, host.dialogs

    run(widget.demo.ui.demoButton)
    save(host, widget.timeline, "srano-timeline")
    click_cell(widget.timeline.ui.table, 2, 0)
    pick(widget.demo.ui.viewBox, "FLAIR")
    pick(widget.review.ui.callBox, "PD")
    widget.review.ui.reasonEdit.text = "Infiltration grows on FLAIR"
    run(widget.review.ui.applyButton)
    save(host, widget.review, "srano-review", views=("Red",))
    run(widget.dce.ui.fitButton)
    save(host, widget.dce, "srano-dce", views=("Red",))
    run(widget.classify.ui.classifyButton)
    save(host, widget.classify, "srano-classify")
    run(widget.recurrence.ui.demoButton)
    run(widget.recurrence.ui.visitsButton)
    save(host, widget.timeline, "srano-recurrence", views=("Red",))
    assert not (errors := host.take_errors()), errors


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="tutorial-") as scratch:
        main(Path(sys.argv[1] if sys.argv[1:] else scratch))
