"""Our 32 features of real windows, against tools that give all or some of them."""

import numpy as np
import SimpleITK as sitk
from flash_radiomics import RadiomicsFeatureExtractor as FlashExtractor
from radiomics.featureextractor import RadiomicsFeatureExtractor
from skimage.feature import local_binary_pattern

from gliomakit import read_volume, texture_features
from Testing.benchmarks.peers import Comparison
from Testing.benchmarks.timing import data_folder, seconds_each
from Testing.oracles import features_of, real_windows

HARALICKS = [
    *("JointEnergy", "Contrast", "Correlation", "SumSquares", "Idm", "SumAverage", "ClusterTendency", "SumEntropy"),
    *("JointEntropy", "DifferenceVariance", "DifferenceEntropy", "Imc1", "Imc2"),
]
SETTINGS = {
    "setting": {"binWidth": 1, "force2D": True, "force2Ddimension": 0},
    "voxelSetting": {"kernelRadius": 4},
    "imageType": {"Original": {}},
}


def glcm_map(extractor, block, **options):
    gray = np.rint(255.0 * (block - block.min()) / np.ptp(block))
    return extractor.execute(*map(sitk.GetImageFromArray, (gray, np.ones(gray.shape, np.uint8))), **options)


def compare(scratch):
    path = data_folder() / "glioma/TCGA-06-5417/t2.nii.gz"
    windows, block = real_windows(path, 100_000), read_volume(path).array[70:170, 70:170, 70:74].T
    flash = FlashExtractor(SETTINGS | {"spatialFeatureClass": {"glcm": HARALICKS}}, backend="cpu")
    pyradiomics = RadiomicsFeatureExtractor(SETTINGS | {"featureClass": {"glcm": HARALICKS}})
    peers = {
        "mahotas, scikit-image and the DOST formula, in a loop": (
            seconds_each(lambda some: [features_of(window) for window in some], windows[:300]),
            400,
        ),
        "scikit-image in a loop, LBP alone": (
            seconds_each(
                lambda some: [local_binary_pattern(w, 24, 3, "uniform") for w in some], np.int32(windows[:3000])
            ),
            2,
        ),
        "flash-radiomics, GLCM alone": (
            seconds_each(
                lambda _: glcm_map(flash, block, spatialMode=True, output_hdf5_path=f"{scratch}/a.h5"), block.flat
            ),
            2,
        ),
        "pyradiomics by voxel, GLCM alone": (
            seconds_each(lambda _: glcm_map(pyradiomics, block[:1, :10, :10], voxelBased=True), range(100), 1),
            2,
        ),
    }
    ours = seconds_each(texture_features, windows)
    for peer, (seconds, least) in peers.items():
        yield Comparison("32 texture features", peer, ours, seconds, least, "windows")
