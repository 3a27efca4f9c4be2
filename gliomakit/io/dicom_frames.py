"""The times and flip angles of a series' frames, which dcm2niix does not keep."""

from typing import Any

import numpy as np

from gliomakit.io.dicom_headers import DicomSeries, read_header
from gliomakit.io.dicom_series import frame_value
from gliomakit.io.series import DAY_S, FRAME_TIME_RANGE_S, clock_s, elapsed_s


def frame_facts(series: DicomSeries, frames: int) -> tuple[tuple[float, ...], list[float]]:
    """One slice's times, from the first tag that tells all frames apart, and its flip angles."""
    position = next(iter(series.files.values()))
    headers = [read_header(path) for path, at in series.files.items() if at == position]
    headers.sort(key=lambda header: int(header.get("InstanceNumber") or 0))
    stamps, triggers = [], []
    for header in headers:
        if groups := header.get("PerFrameFunctionalGroupsSequence"):
            places = [frame_value(header, number, "ImagePositionPatient") for number in range(1, len(groups) + 1)]
            contents = [g.get("FrameContentSequence") for g, at in zip(groups, places, strict=True) if at == places[0]]
            stamps += [str(content[0].get("FrameAcquisitionDateTime") or "")[8:21] for content in contents if content]
        else:
            stamps.append(str(header.get("AcquisitionTime") or str(header.get("AcquisitionDateTime"))[8:21]))
            triggers.append(float(header.get("TriggerTime") or 0) / 1000)  # where GE counts from the series' start
    clock = sorted({time for stamp in stamps if (time := clock_s(stamp)) is not None})
    if len(clock) == frames:
        start = int(np.argmax(np.diff(clock, prepend=clock[-1] - DAY_S)))  # the run begins after the longest pause
        times = clock[start:] + clock[:start]
    else:
        times = [(clock or [0])[0] + time for time in sorted(set(triggers))]
    flip_angles = [float(header.FlipAngle) for header in headers if header.get("FlipAngle")]
    return tuple(times) if len(times) == frames and (clock or frames > 1) else (), flip_angles


def timing(times_s: tuple[float, ...], sidecar: dict[str, Any]) -> dict[str, list[float]]:
    """The sidecar's `VolumeTiming`, where the times can be those of successive frames."""
    times = elapsed_s(np.array(times_s))
    if len(times) < 2 or np.diff(times).min() <= 0 or np.median(np.diff(times)) < FRAME_TIME_RANGE_S[0]:
        return {}
    by_repetition = sidecar.get("RepetitionTime", 0) * np.arange(len(times))
    if by_repetition[1] >= FRAME_TIME_RANGE_S[0] and np.abs(times - by_repetition).max() < 1:
        times = by_repetition  # the same, without the rounding of a clock that counts whole seconds
    return {"VolumeTiming": times.round(4).tolist()}
