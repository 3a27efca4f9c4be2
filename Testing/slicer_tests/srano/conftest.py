"""The fixtures `run` and `demo` of the folder above, for SRANOClassifier. A test run computes its demo once."""

import pytest


@pytest.fixture
def widget(host):
    widget = host.open_module("SRANOClassifier")
    widget.enter()
    yield widget
    assert not widget.logic.workspace.busy
