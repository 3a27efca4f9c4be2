"""Speed beside other tools, on one core. Each module's `compare(scratch)` yields `Comparison`s."""

from typing import NamedTuple


class Comparison(NamedTuple):
    """Processor seconds, for each of `items` where those are named. Ours is to be `least` times as fast."""

    job: str
    peer: str
    ours_s: float
    peer_s: float
    least: float = 2
    items: str = ""

    @property
    def met(self):
        return self.peer_s >= self.least * self.ours_s

    def cells(self):
        times = (self._speed(seconds) for seconds in (self.ours_s, self.peer_s))
        target = f"{_ratio(self.least)}: {'met' if self.met else '**missed**'}" if self.least else ""
        return self.job, self.peer, *times, _ratio(self.peer_s / self.ours_s), target

    def _speed(self, seconds):
        return f"{float(f'{1 / seconds:.2g}'):,.0f} {self.items}/s" if self.items else f"{seconds:.2f} s"


def _ratio(value):
    size = max(value, 1 / value)
    return f"{round(size, None if size > 20 else 1):,g}× as {'fast' if value >= 1 else 'long'}"
