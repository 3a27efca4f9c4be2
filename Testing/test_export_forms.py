"""What is written: valid for the validators, and in the right place for readers that we did not write."""

import highdicom
import numpy as np
import pydicom
import pytest
from hypothesis import given
from hypothesis.extra.numpy import array_shapes, arrays
from hypothesis.strategies import nothing
from matplotlib.path import Path as Polygon
from scipy import ndimage

from gliomakit.core.points import Points
from gliomakit.core.resample import resample
from gliomakit.core.volume import Grid, Volume
from gliomakit.export.contours import filled, polygons_of
from gliomakit.io.dicom_series import read_series
from gliomakit.io.images import read_image, read_volume
from gliomakit.io.points import read_points
from gliomakit.workflows.export import export_map, export_site_test
from Testing import export_readers as readers
from Testing.export_cases import center_of, motion, ring_map, saved, write_reference

DICOM_RECEIVERS = ("brainlab", "stealth", "radiotherapy", "archive")
SHEAR = np.array([[1, 0, 0, 0], [0, 1, 0.25, 0], [0, 0, 1, 0], [0, 0, 0, 1]])
ANONYMIZED = {
    **dict.fromkeys(("PatientName", "PatientBirthDate", "StudyID", "StudyDate", "StudyTime", "SpecificCharacterSet")),
    "PatientSex": "unknown",
    "PatientAge": "adult",
    "PatientWeight": "70.666666686534882",
    "SliceThickness": "0.666666686534882",
}
# The placement of an axial grid, its spacing, and the tags that differ from the usual.
SERIES = {
    "axial": (motion(), (1, 1, 1.5), {}),
    "oblique": (motion((14, -6, 9)), (1, 1, 1.5), {}),
    "gantry tilt": (SHEAR, (1, 1, 1.5), {}),
    "sagittal": (motion((90, 0, 90)), (1, 1, 1.5), {}),
    "oblong pixels": (motion(), (0.9, 1.2, 3), {}),
    "anonymized": (motion(), (1, 1, 1.5), ANONYMIZED),
    "no frame of reference": (motion(), (1, 1, 1.5), {"FrameOfReferenceUID": None}),
}


def textured(matrix, spacing_mm):
    grid = Grid((1, 1, 1), np.diag([-75.0, -83, 66, 1])).with_spacing(spacing_mm)
    noise = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=grid.shape), 1)
    return Volume(
        np.rint(600 + 700 * noise).astype(np.int16), motion(shift_mm=(21.3, -17.1, 40.7)) @ matrix @ grid.affine
    )


@pytest.fixture(scope="module", params=SERIES)
def exported(request, tmp_path_factory):
    """A ring-shaped map, and the folder with its reference and its bundle for each receiver."""
    matrix, spacing_mm, tags = SERIES[request.param]
    folder, result = tmp_path_factory.mktemp("export"), ring_map(textured(matrix, spacing_mm))
    write_reference(result.anatomy, folder / "reference", **tags)
    saved(result, folder / "map")
    for to in (*DICOM_RECEIVERS, "files"):
        export_map(folder / "map", folder / to, to=to, reference=folder / "reference")
    return result, folder


def assert_ring(found, result, hidden=None):
    """The center is within 0.5 mm, the volume within 5%, and the hole is open."""
    wanted = result.labels.with_array(result.labels.array == 2)
    if hidden is not None:  # a burn-in's targets cover part of the ring
        found = found.with_array(found.array | (hidden & resample(wanted, found.grid).array))
    assert np.linalg.norm(center_of(found) - center_of(wanted)) < 0.5
    assert found.array.sum() * found.grid.voxel_ml == pytest.approx(wanted.array.sum() * wanted.grid.voxel_ml, rel=0.05)
    assert not found.at([center_of(wanted)])[0]


def assert_target(found, ras):
    assert np.abs(found.grid.to_index(center_of(found)) - found.grid.to_index(ras)).max() <= 0.5


def assert_objects(masks, result):
    assert set(masks) == {"Tumor-rich", "Tumor-poor", "Target T1", "Target T2"}
    assert_ring(masks["Tumor-rich"], result)
    for label, ras in zip(result.targets.labels, result.targets.ras, strict=True):
        assert_target(masks[f"Target {label}"], ras)


def assert_probability(found, result, scale):
    deep = ndimage.binary_erosion(result.labels.array == 2, iterations=2)
    values = found.at(result.labels.grid.to_ras(np.argwhere(deep))) / scale
    np.testing.assert_allclose(values, result.probability.array[deep], atol=0.01)


@pytest.mark.parametrize("to", DICOM_RECEIVERS)
def test_the_validators_find_no_error(exported, to):
    assert readers.validator_errors(exported[1] / to) == []


@pytest.mark.parametrize(
    "name", ["ge_classic", "philips_dti", "philips_enhanced", "siemens_classic_sag", "siemens_enhanced_xa10"]
)
def test_the_validators_find_no_error_on_a_scanners_own_series(data, name, tmp_path):
    reference = data / "dicom" / name
    (tmp_path / "converted").mkdir()
    readers.run(readers.program("dcm2niix"), "-z", "n", "-f", "%s", "-o", tmp_path / "converted", reference)
    anatomy = read_image(min((tmp_path / "converted").glob("*.nii")))[0]
    anatomy = anatomy.with_array(anatomy.array[..., 0] if anatomy.array.ndim == 4 else anatomy.array)
    result = ring_map(anatomy)
    saved(result, tmp_path / "map")
    for to in DICOM_RECEIVERS:
        summary = export_map(tmp_path / "map", tmp_path / to, to=to, reference=reference)
        assert summary["alignment"]["same_image"]  # so we read the series as dcm2niix does
        assert readers.validator_errors(tmp_path / to) == []
    together = readers.run(
        readers.program("dcentvfy"), *(tmp_path / "archive").rglob("*.dcm"), min(reference.iterdir())
    )
    assert "Error" not in together
    assert_objects(readers.segments_with_dcmqi(tmp_path / "brainlab/series-segmentation", tmp_path / "seg"), result)


def test_dcmqi_reads_the_segments_where_they_were(exported, tmp_path):
    result, folder = exported
    assert_objects(readers.segments_with_dcmqi(folder / "brainlab/series-segmentation", tmp_path / "seg"), result)


def test_dcmqi_and_dcm2niix_read_the_probability_where_it_was(exported, tmp_path):
    result, folder = exported
    assert_probability(readers.map_with_dcmqi(folder / "archive/series-parametric-map", tmp_path / "a"), result, 1)
    assert_probability(readers.with_dcm2niix(folder / "brainlab/series-probability", tmp_path / "b"), result, 1000)


@pytest.mark.parametrize("options", [(), ("--xor-contours",)])
def test_plastimatch_reads_the_ring_with_its_hole_by_either_rule(exported, options, tmp_path):
    result, folder = exported
    anatomy = next((folder / "radiotherapy").glob("series-anatomy"), folder / "reference")
    masks = readers.structures_with_plastimatch(folder / "radiotherapy/series-rtstruct", anatomy, tmp_path, *options)
    assert_objects(masks, result)


def test_dcm2niix_reads_the_burn_in_as_axial_square_slices_with_all_in_place(exported, tmp_path):
    result, folder = exported
    found = readers.with_dcm2niix(folder / "stealth/series-burn-in", tmp_path / "burn-in")
    assert found.grid.shape[0] == found.grid.shape[1] and found.grid.spacing_mm[2] <= 2
    np.testing.assert_allclose(np.abs(found.grid.axes), np.eye(3), atol=1e-6)
    assert set(np.unique(found.array[found.array > 3000])) == {3500, 4000}
    assert_ring(found.with_array(found.array == 3500), result, hidden=found.array == 4000)
    spheres, count = ndimage.label(found.array == 4000)
    assert count == 2
    for ras in result.targets.ras:
        assert_target(found.with_array(spheres == found.with_array(spheres).at([ras])[0]), ras)


def test_vtk_reads_the_surfaces_and_the_tags_where_they_were(exported):
    vtk = pytest.importorskip("vtk")
    result, folder = exported[0], exported[1] / "files/navigation-files"
    for name in ("labels.nii", "labels.nrrd"):
        labels = read_volume(folder / name)
        assert_ring(labels.with_array(labels.array == 2), result)
    np.testing.assert_allclose(read_points(folder / "targets.mrk.json").ras, result.targets.ras)
    tags, surface = vtk.vtkMNITagPointReader(), vtk.vtkSTLReader()
    tags.SetFileName(str(folder / "targets.tag"))
    np.testing.assert_allclose(tags.GetPoints().GetPoint(1), result.targets.ras[1], atol=1e-3)
    assert tags.GetLabelText().GetValue(1) == "Target T2"
    surface.SetFileName(str(folder / "01-tumor-rich.stl"))
    surface.Update()
    mesh = surface.GetOutput()
    corners = np.asarray(mesh.GetPoints().GetData(), float)[np.asarray(mesh.GetPolys().GetConnectivityArray())]
    signed_ml = np.linalg.det(corners.reshape(-1, 3, 3)) / 6000  # positive in sum only if the faces look outward
    center_lps = np.average(corners.reshape(-1, 3, 3).sum(axis=1) / 4, axis=0, weights=signed_ml)
    ring = result.labels.with_array(result.labels.array == 2)
    assert signed_ml.sum() == pytest.approx(ring.array.sum() * ring.grid.voxel_ml, rel=0.03)
    np.testing.assert_allclose(center_lps * (-1, -1, 1), center_of(ring), atol=0.3)


def test_every_object_keeps_the_patient_and_nothing_private_or_too_long(exported):
    source = pydicom.dcmread(next((exported[1] / "reference").iterdir()))
    series = [folder for to in DICOM_RECEIVERS for folder in (exported[1] / to).glob("series-*")]
    for image in (pydicom.dcmread(min(folder.iterdir())) for folder in series if folder.name != "series-reference"):
        assert image.PatientName == source.get("PatientName", "")
        assert image.get("SpecificCharacterSet") == source.get("SpecificCharacterSet")
        assert image.StudyInstanceUID == source.StudyInstanceUID and image.SeriesInstanceUID != source.SeriesInstanceUID
        assert image.FrameOfReferenceUID == source.get("FrameOfReferenceUID", image.FrameOfReferenceUID)
        assert image.SeriesDescription.startswith("Research")
        assert image.file_meta.TransferSyntaxUID == pydicom.uid.ExplicitVRLittleEndian
        for element in image.iterall():
            assert not element.is_private
            if element.VR == "DS" and element.VM:
                assert max(len(str(number)) for number in (element.value if element.VM > 1 else [element.value])) <= 16


def test_brainlab_gets_square_pixels_and_every_slice_that_the_segments_refer_to(exported):
    bundle = exported[1] / "brainlab"
    segmentation = highdicom.seg.segread(next((bundle / "series-segmentation").iterdir()))
    anatomy = next(bundle.glob("series-anatomy"), bundle / "series-reference")
    assert {uid for *_, uid in segmentation.get_source_image_uids()} <= {s.uid for s in read_series(anatomy).slices}
    assert len(set(segmentation.SharedFunctionalGroupsSequence[0].PixelMeasuresSequence[0].PixelSpacing)) == 1
    color = highdicom.color.CIELabColor.from_dicom_value(segmentation.SegmentSequence[0].RecommendedDisplayCIELabValue)
    np.testing.assert_allclose(color.to_rgb(), (230, 20, 20), atol=20)


@pytest.mark.parametrize(
    ("charset", "name"),
    [("ISO_IR 100", "Müller^Zoë"), (["", "ISO 2022 IR 87"], "Yamada^Tarou=山田^太郎"), ("GB18030", "Wang^Xiao=王^小")],
)
def test_a_name_survives_in_the_sources_character_set(charset, name, tmp_path):
    result = ring_map(textured(motion(), 3))
    reference = write_reference(result.anatomy, tmp_path / "dicom", SpecificCharacterSet=charset, PatientName=name)
    export_map(saved(result, tmp_path / "map"), tmp_path / "out", to="archive", reference=reference)
    assert {str(pydicom.dcmread(path).PatientName) for path in (tmp_path / "out").rglob("*.dcm")} == {name}


@pytest.mark.parametrize("to", DICOM_RECEIVERS)
def test_with_no_reference_the_bundle_is_a_new_study_with_the_anatomy(to, tmp_path):
    anatomy = textured(motion((5, 0, 0)), 2)
    array = anatomy.array - np.float32(anatomy.array.min() + 107)
    array[3, 4, 5], array[2, 3, 4] = np.nan, np.inf
    result = ring_map(anatomy.with_array(array))
    export_map(saved(result, tmp_path / "Müller 李", case="Müller\\李"), tmp_path / "é", to=to)
    assert readers.validator_errors(tmp_path / "é") == []
    found = resample(readers.with_dcm2niix(tmp_path / "é/series-anatomy", tmp_path / "read"), anatomy.grid)
    assert np.corrcoef(found.array[4:-4, 5:-5, 6:-6].ravel(), array[4:-4, 5:-5, 6:-6].ravel())[0, 1] > 0.97


def test_an_outline_leaves_the_anatomy_inside_the_region_visible(tmp_path):
    result = ring_map(textured(motion(), 1))
    export_map(saved(result, tmp_path / "map"), tmp_path / "out", to="stealth", outline=True)
    burned = resample(read_series(tmp_path / "out/series-burn-in").volume, result.labels.grid).array == 3500
    ring = result.labels.array == 2
    assert burned.sum() > 0.2 * ring.sum() and not burned[~ring].any()
    assert not burned[ndimage.binary_erosion(ring, np.ones((3, 3, 1)))].any()


def test_targets_keep_their_place_at_the_edge_of_the_image_and_their_names_stay_text(tmp_path):
    result = ring_map(textured(motion(), 1.5))
    edge = result.anatomy.grid.to_ras([(20.4, 30.2, -0.3), (0.1, 0.4, 12.5), (30, 30, 30), (35, 30, 30)])
    saved(result, tmp_path / "map", targets=Points(["<b>", '=1+1"\\', "李", "王"], edge))
    summary = export_map(tmp_path / "map", tmp_path / "seg", to="archive")
    masks = readers.segments_with_dcmqi(tmp_path / "seg/series-segmentation", tmp_path / "read")
    for target, ras in zip(summary["targets"], edge, strict=True):
        assert_target(masks[target["name"]], ras)
    export_map(tmp_path / "map", tmp_path / "files", to="files")
    assert "'=1+1" in (tmp_path / "files/navigation-files/targets.csv").read_text("utf-8")
    assert "<b>" not in (tmp_path / "files/target_sheet.html").read_text("utf-8")


def test_the_site_test_has_its_letter_on_the_left_and_its_targets_on_the_beads(tmp_path):
    export_site_test(tmp_path / "out", to="stealth")
    burn_in = readers.with_dcm2niix(tmp_path / "out/series-burn-in", tmp_path / "burn-in")
    anatomy = readers.with_dcm2niix(tmp_path / "out/series-anatomy", tmp_path / "anatomy")
    assert center_of(burn_in.with_array(burn_in.array == 3300))[0] < -25
    np.testing.assert_allclose(center_of(burn_in.with_array(burn_in.array == 3500)), (40, 0, 0), atol=0.01)
    known = [(0, 0, 0), (40, 0, 0), (0, 50, 0), (0, 0, 30)]
    assert (burn_in.at(known) == 4000).all() and (anatomy.at(known) == 50).all()


@given(arrays(bool, array_shapes(min_dims=2, max_dims=2, min_side=3, max_side=14), fill=nothing()))
def test_contours_fill_back_to_any_mask_one_by_one_or_together(mask):
    polygons = polygons_of(mask, most_corners=60)
    centers = np.argwhere(np.ones_like(mask))
    union = sum((Polygon(polygon).contains_points(centers) for polygon in polygons), np.zeros(mask.size))
    assert np.array_equal(union.reshape(mask.shape), mask)
    assert all(len(polygon) <= 60 for polygon in polygons)
    assert not polygons or np.array_equal(filled(polygons, mask.shape), mask)
