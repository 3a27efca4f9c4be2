"""The one report template: a self-contained HTML page made of blocks. All text in it is escaped."""

import base64
import io
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

import jinja2
from PIL import Image

import gliomakit
from gliomakit.core.stamp import NOTICE


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Text:
    text: str


@dataclass(frozen=True)
class Alert:
    """Something that the reader must not miss."""

    text: str


@dataclass(frozen=True)
class Items:
    items: Sequence[str]


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[object]]


@dataclass(frozen=True)
class Picture:
    """Pictures that follow each other stand side by side where there is room."""

    image: Image.Image | bytes  # bytes from `as_jpeg`
    caption: str = ""

    @property
    def source(self) -> str:
        encoded = self.image if isinstance(self.image, bytes) else as_jpeg(self.image)
        return "data:image/jpeg;base64," + base64.b64encode(encoded).decode()


Block = Heading | Text | Alert | Items | Table | Picture


def listing(heading: str, items: Sequence[str]) -> list[Block]:
    """A section with these items, if there are any."""
    return [Heading(heading), Items(items)] if items else []


def write_page(path: Path, title: str, blocks: Sequence[Block]) -> None:
    template = jinja2.Template(files(__package__).joinpath("page.html").read_text("utf-8"), autoescape=True)
    page = template.render(
        title=title,
        blocks=[(type(block).__name__, block) for block in blocks],
        footer=f"GliomaKit {gliomakit.__version__}. {NOTICE}",
    )
    path.write_text(page, encoding="utf-8")


def as_jpeg(image: Image.Image) -> bytes:
    encoded = io.BytesIO()
    image.convert("RGB").save(encoded, "JPEG", quality=90, subsampling=0)
    return encoded.getvalue()
