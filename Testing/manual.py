"""Running commands as the manual prints them."""

import io
import json
import shlex
from contextlib import redirect_stderr, redirect_stdout
from functools import cache
from types import SimpleNamespace

from gliomakit.cli.main import main


def printed_by(words):
    """The standard output of `gliomakit WORDS`, which must succeed."""
    with redirect_stdout(io.StringIO()) as output, redirect_stderr(io.StringIO()) as messages:
        status = main(words)
    assert status == 0, f"gliomakit {shlex.join(words)}\n{messages.getvalue()}"
    return output.getvalue()


def demo_run(tmp_path_factory, study):
    """The `folder` and `result` of `gliomakit STUDY demo`, made once in a process. Tests must not change them."""
    return _demo_in(tmp_path_factory.getbasetemp() / f"{study}-demo", study)


@cache
def _demo_in(folder, study):
    return SimpleNamespace(folder=folder, result=json.loads(printed_by([study, "demo", str(folder), "--json"])))
