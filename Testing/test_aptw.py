import numpy as np
import pytest
from scipy.interpolate import PchipInterpolator
from scipy.io import loadmat

from gliomakit.core.volume import Volume
from gliomakit.io.images import read_volume, write_volume
from gliomakit.io.text import write_json
from gliomakit.parametric.aptw import aptw_percent, water_offset_ppm

FULL = np.r_[-300, np.arange(-6, 6.1, 0.25)]
SIX = np.array([300, 3, -3, 3.5, -3.5, 3.5, -3.5, 4, -4])
B0_PPM = np.linspace(-0.7, 0.7, 16)[:, None, None] * np.ones((16, 3, 2))
MHZ = 127.74


def z_value(ppm):
    return 1 - 0.8 / (1 + (ppm / 1.2) ** 2) - 0.1 / (1 + (ppm / 20) ** 2) - 0.03 / (1 + (ppm - 3.5) ** 2)


TRUE_PERCENT = 100 * (z_value(-3.5) - z_value(3.5))


def write(folder, name, array, **sidecar):
    write_volume(Volume(np.float32(array), np.eye(4)), folder / f"{name}.nii.gz")
    write_json(sidecar, folder / f"{name}.json")
    return folder / f"{name}.nii.gz"


def write_cest(folder, offsets):
    signal = 800 * z_value(offsets - B0_PPM[..., None])
    return write(folder, "cest", signal, OffsetsPpm=offsets.tolist(), ImagingFrequency=MHZ)


def mapped(cli, source, *options):
    return read_volume(cli("aptw", source, "--out", source / "maps", *options).result["maps"]["aptw"]).array


def test_a_full_spectrum_corrects_its_own_b0(cli, tmp_path):
    write_cest(tmp_path, np.random.default_rng(0).permutation(FULL))
    assert abs(100 * (z_value(-3.5 - 0.5) - z_value(3.5 - 0.5)) - TRUE_PERCENT) > 3
    assert mapped(cli, tmp_path) == pytest.approx(TRUE_PERCENT, abs=0.1)


@pytest.mark.parametrize("source", ["hertz", "ppm", "wassr"])
def test_six_offsets_hold_within_half_a_ppm_and_are_not_mapped_beyond(cli, tmp_path, source):
    write_cest(tmp_path, SIX)
    options = []
    if source == "hertz":
        write(tmp_path, "b0map", B0_PPM * MHZ, Units="Hz")
    elif source == "ppm":
        options = ["--b0-map", write(tmp_path, "field", B0_PPM), "--b0-unit", "PPM"]
    else:
        offsets = np.arange(-1.5, 1.6, 0.125)
        write(
            tmp_path, "wassr", 1 - 0.9 / (1 + ((offsets - B0_PPM[..., None]) / 0.3) ** 2), OffsetsPpm=offsets.tolist()
        )
    aptw, near = mapped(cli, tmp_path, *options), np.abs(B0_PPM) <= 0.5
    assert aptw[near] == pytest.approx(TRUE_PERCENT, abs=0.2)  # three points do not resolve the amide line
    assert np.isnan(aptw[~near]).all()


def test_what_is_not_known_is_asked_for(cli, tmp_path):
    def refusal(*options):
        run = cli("aptw", tmp_path, "--out", tmp_path / "maps", *options)
        assert run.status == 2
        return run.messages

    write_cest(tmp_path, SIX)
    assert "--b0-map" in refusal()
    field = write(tmp_path, "field", B0_PPM * MHZ)
    assert "ppm or Hz" in refusal("--b0-map", field)
    assert "Is it in Hz" in refusal("--b0-map", field, "--b0-unit", "ppm")
    np.savetxt(tmp_path / "hertz.txt", SIX * MHZ)
    assert "in ppm?" in refusal("--offsets", tmp_path / "hertz.txt", "--b0-map", field, "--b0-unit", "hz")
    write_cest(tmp_path, FULL[1:])
    assert "no unsaturated frame" in refusal()
    (tmp_path / "cest.json").unlink()
    assert "OffsetsPpm" in refusal()


def test_a_real_spectrum_gives_its_asymmetry_also_after_a_known_shift(cli, data, tmp_path):
    stored = loadmat(data / "cest/z_spectrum.mat")
    z, offsets = stored["rawData"], stored["offsets"].ravel().astype(float)
    write(tmp_path, "cest", z)
    np.savetxt(tmp_path / "offsets.txt", offsets)
    aptw = mapped(cli, tmp_path, "--offsets", tmp_path / "offsets.txt")
    brain = np.isfinite(z).all(axis=3) & (z[..., 0] > 0.5)
    plain = 100 * (z[..., np.abs(offsets + 3.5).argmin()] - z[..., np.abs(offsets - 3.5).argmin()])
    assert np.isfinite(aptw[brain]).mean() > 0.99
    assert np.isnan(aptw[z[..., 0] == 0]).all()
    assert np.nanpercentile(np.abs(aptw - plain)[brain], 95) < 0.3  # these spectra are centered already

    for shift_ppm in (-0.4, 0.3):
        shifted = PchipInterpolator(offsets, z[brain], axis=1)(offsets - shift_ppm)
        b0_ppm = water_offset_ppm(shifted, offsets)
        assert np.nanmedian(b0_ppm) == pytest.approx(shift_ppm, abs=0.05)
        assert np.nanmedian(np.abs(aptw_percent(shifted, offsets, b0_ppm) - aptw[brain])) < 0.3
