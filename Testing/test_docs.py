"""The manual's examples run as printed and write what it says. Its links, commands, options and names exist."""

import argparse
import re
import shlex
import shutil
from collections import Counter
from contextlib import chdir
from importlib.util import find_spec
from pathlib import Path

import pydicom
import pytest

import gliomakit
from gliomakit.cli.main import _parser
from Testing.manual import demo_run, printed_by

ROOT = Path(__file__).parents[1]
PAGES = {path: path.read_text(encoding="utf-8") for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
NOT_RUN = ("pip ", "pytest ")
PAGES_NOT_RUN = ("slicer", "benchmarks")
AFTER_THE_DEMO = ("researcher", "planner", "commands", "prepare", "parameter-maps")
SLOW_PAGES = ("researcher", "planner", "commands")
BLOCK = re.compile(r"(?:as `(\S+)`:\n\n)?^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)


def text_of(name):
    return next(text for path, text in PAGES.items() if path.stem == name)


def spans(text):
    """What stands between backticks."""
    return re.findall(r"`([^`]+)`", BLOCK.sub("", text))


def commands(parser, name=()):
    """Each command's name and parser."""
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            return {n: p for word, part in action.choices.items() for n, p in commands(part, (*name, word)).items()}
    return {" ".join(name): parser}


def promised(words):
    """The files that the page on formats lists for a command, without those that it writes only in some cases."""
    out = Path(words[words.index("--out") + 1])
    for command, rows in re.findall(r"^\| `([a-z ]+) --out \w+` .*\n.*\n((?:\|.*\n)+)", text_of("files"), re.MULTILINE):
        if shlex.join(words).startswith(f"{command} "):
            for name in spans(" ".join(re.findall(r"^\|([^|]*)\| (?!Only)", rows, re.MULTILINE))):
                yield name.replace("MODEL", str(out)) if name.startswith("MODEL") else f"{out}/{name}"


def follow(text, folder, tmp_path_factory):
    """Do in `folder` what a page shows, and look for the files that it names."""
    printed, expected = "", []
    with chdir(folder):
        for save_as, language, block in BLOCK.findall(text):
            if save_as:
                Path(save_as).write_text(block, encoding="utf-8")
            elif language == "python":
                exec(block, {})
            elif language == "text":
                assert " ".join(block.split()) in " ".join(printed.split())
            elif language == "sh":
                for line in (line for line in block.splitlines() if not line.startswith(NOT_RUN)):
                    program, *words = shlex.split(line, comments=True)
                    assert program == "gliomakit"
                    if words[1] == "demo" != words[0]:
                        shutil.copytree(demo_run(tmp_path_factory, words[0]).folder, words[2])
                    else:
                        printed = printed_by(words)
                    expected += promised(words) if "--out" in words else []
        expected += [name for name in spans(text) if re.fullmatch(r"[\w-]+/[\w./-]*\w\.\w+", name)]
        assert [name for name in expected if not any(Path().glob(name))] == []


@pytest.fixture(scope="module")
def readme(tmp_path_factory):
    folder = tmp_path_factory.mktemp("readme")
    follow(text_of("README"), folder, tmp_path_factory)
    return folder


@pytest.mark.xdist_group("demo")
def test_the_readme_leads_from_the_phantom_to_a_stamped_bundle(readme, cli):
    demo = readme / "demo"
    model = gliomakit.describe_model(demo / "model/demo.model")
    assert model["contrasts"] == ["t1c", "t2", "epic", "rcbv", "p", "q", "md", "fa"]
    assert model["auc"] > 0.85
    assert gliomakit.read_points(demo / "map/targets.mrk.json").labels
    for page in ("model/demo.model.report.html", "map/report.html", "bundle/target_sheet.html"):
        assert "DEMONSTRATION" in (demo / page).read_text(encoding="utf-8")
    assert {pydicom.dcmread(path).Modality for path in demo.glob("bundle/*/*.dcm")} == {"MR", "SEG"}
    assert cli("demo", demo).status == 2
    assert "3 to 999 patients" in cli("demo", readme / "none", "--patients", 0).messages


@pytest.mark.xdist_group("demo")
@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.slow] * (name in SLOW_PAGES)) for name in AFTER_THE_DEMO]
)
def test_a_page_runs_after_the_demo_alone(name, readme, tmp_path, tmp_path_factory):
    follow(text_of(name), shutil.copytree(readme, tmp_path / "work"), tmp_path_factory)


@pytest.mark.xdist_group("test_srano")
def test_the_trial_readers_guide_runs_for_dce(tmp_path, tmp_path_factory):
    follow(text_of("trial-reader").partition("## Recurrence")[0] + text_of("rano"), tmp_path, tmp_path_factory)
    rows = gliomakit.rano(tmp_path / "visits.csv")
    assert [(row["category"], row["confirmed"]) for row in rows[2:5:2]] == [("PR", False), ("PD", True)]
    assert "infiltrative_shift" in (tmp_path / "timeline/timeline.csv").read_text(encoding="utf-8")


@pytest.mark.xdist_group("test_recurrence")
@pytest.mark.skipif(not find_spec("radiomics"), reason="needs the radiomics extra")
@pytest.mark.slow
def test_the_trial_readers_guide_runs_for_aptw(tmp_path, tmp_path_factory):
    follow(text_of("trial-reader").partition("## Recurrence")[2], tmp_path, tmp_path_factory)


def test_no_page_with_examples_is_forgotten():
    with_examples = {path.stem for path, text in PAGES.items() if re.search(r"^```(sh|python)|^gliomakit ", text, re.M)}
    run = {name for name in with_examples if not name.startswith(PAGES_NOT_RUN)}
    assert run == {"README", *AFTER_THE_DEMO, "trial-reader", "rano"}


def test_all_pages_can_be_followed_in_one_folder():
    outputs = [out for text in PAGES.values() for out in set(re.findall(r"^gliomakit .*--out (\S+)", text, re.M))]
    assert [out for out, count in Counter(outputs).items() if count > 1] == []


@each_page
def test_links_lead_to_pages_and_their_headings(page):
    def anchors(text):
        headings = re.findall(r"^#+ (.*)", BLOCK.sub("", text), re.MULTILINE)
        return {"", *(re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings)}

    links = re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", PAGES[page])
    places = [((page.parent / name).resolve() if name else page, anchor) for name, anchor in links]
    assert [(path, at) for path, at in places if not (path.exists() and at in anchors(PAGES.get(path, "")))] == []
    assert page.stem == "README" or f"(docs/{page.name})" in text_of("README")


@each_page
def test_commands_options_and_scripts_named_in_the_text_exist(page):
    known = commands(_parser())
    options = {option for parser in known.values() for option in parser._option_string_actions}
    for span in [*spans(PAGES[page]), *re.findall(r"^(?:gliomakit|pytest|python) .*", PAGES[page], re.MULTILINE)]:
        if span.startswith("gliomakit ") and "--help" not in span:
            words = shlex.split(span, comments=True)[1:]
            if shlex.join(word for word in words if word not in options) not in known:  # more than a mention
                assert _parser().parse_args(words).run
        elif span.startswith("--") and page.stem not in ("validation", "benchmarks"):  # these name scripts' options
            assert span.split()[0] in options
        for module in re.findall(r"-m (Testing[\w.]*)", span):
            assert find_spec(module), span
        for path in re.findall(r"Testing/[\w/.]*", span):
            assert (ROOT / path).exists()


def test_every_command_is_in_the_manual_and_every_argument_has_help():
    known = commands(_parser())
    assert [name for name in known if f"`gliomakit {name} " not in text_of("commands")] == []
    assert [(name, one.dest) for name, parser in known.items() for one in parser._actions if not one.help] == []


@pytest.mark.parametrize("name", gliomakit.__all__)
def test_every_public_name_loads_and_is_documented(name):
    assert getattr(gliomakit, name).__doc__
    assert re.search(rf"[`.]{name}\b", text_of("commands"))
