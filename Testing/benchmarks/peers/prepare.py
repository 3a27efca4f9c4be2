"""Registration and bias correction of real images."""

from functools import partial
from itertools import islice

import numpy as np
import SimpleITK as sitk

from gliomakit.core.itk import to_itk
from gliomakit.io.cases import find_cohort, read_case
from gliomakit.prepare.pipeline import Recipe, prepare_case
from gliomakit.prepare.registration import register
from Testing.benchmarks.peers import Comparison
from Testing.benchmarks.registration import as_itk, elastix, moved_pairs
from Testing.benchmarks.timing import cpu_seconds, data_folder


def mattes(moving, fixed):
    """At its quickest: on images that are shrunk beforehand, and without gradient images."""
    moving, fixed = (sitk.BinShrink(image, [2] * 3) for image in (moving, fixed))
    method = sitk.ImageRegistrationMethod()
    method.SetMetricAsMattesMutualInformation(32)
    method.SetMetricSamplingStrategy(method.RANDOM)
    method.SetMetricSamplingPercentagePerLevel([0.1, 0.03], seed=1)
    method.SetShrinkFactorsPerLevel([2, 1])
    method.SetSmoothingSigmasPerLevel([2, 0])
    method.MetricUseFixedImageGradientFilterOff()
    method.MetricUseMovingImageGradientFilterOff()
    method.SetOptimizerAsRegularStepGradientDescent(2, 0.01, 200)
    method.SetOptimizerScalesFromPhysicalShift()
    method.SetInitialTransform(sitk.CenteredTransformInitializer(fixed, moving, sitk.Euler3DTransform()))
    return method.Execute(fixed, moving)


def n4(image):
    small, corrector = sitk.Shrink(image, [4] * 3), sitk.N4BiasFieldCorrectionImageFilter()
    corrector.Execute(small, small > 0)
    return image / sitk.Exp(corrector.GetLogBiasFieldAsImage(image))


def as_sitk(volume):
    return sitk.Cast(to_itk(volume), sitk.sitkFloat32)


def compare(scratch):
    pairs = [pair[:2] for pair in islice(moved_pairs(), 3)]

    def seconds(work, convert=lambda volume: volume):
        return np.median([cpu_seconds(partial(work, *map(convert, pair)), 1) for pair in pairs])

    ours = seconds(register)
    yield Comparison("Rigid registration", "itk-elastix", ours, seconds(elastix, as_itk))
    yield Comparison("Rigid registration", "SimpleITK Mattes, shrink 4 and 2", ours, seconds(mattes, as_sitk))
    case = read_case(find_cohort(data_folder() / "glioma")[0], ["t1c"])
    ours = cpu_seconds(partial(prepare_case, case, Recipe(n4=True)))
    theirs = cpu_seconds(partial(n4, as_sitk(case.reference)), 1)
    yield Comparison("Masks and N4 of one image", "SimpleITK N4 alone, shrink 4", ours, theirs)
