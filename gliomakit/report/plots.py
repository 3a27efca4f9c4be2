"""Plots for reports, drawn without a screen."""

from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image


def new_plot(x_label: str, y_label: str, inches: tuple[float, float] = (4.6, 4.2)) -> Axes:
    axes = Figure(inches, dpi=100, layout="constrained").add_subplot(xlabel=x_label, ylabel=y_label)
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def picture_of(axes: Axes) -> Image.Image:
    figure = axes.get_figure(root=True)
    pixels, size = FigureCanvasAgg(figure).print_to_buffer()
    return Image.frombytes("RGBA", size, pixels).convert("RGB")
