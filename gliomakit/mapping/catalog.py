"""The methods and classifiers on offer. Front ends read this without importing any of them."""

METHODS = {"multiscale": "Multiscale", "hu2015": "Texture (Hu 2015)", "cnn": "3D CNN"}
DEFAULT_METHOD = "multiscale"
ADAPTABLE_METHODS = ("multiscale",)  # those that can adapt to a patient's own biopsies
CLASSIFIERS = {"dlda": "DLDA", "dqda": "DQDA", "svm": "SVM"}
DEFAULT_THRESHOLD_PERCENT = 80.0
HU_SPACING_MM = (1.2, 1.2, 3.0)
COMPARED_METHODS = ("multiscale", "hu2015")  # quick enough to stand beside the chosen one in every report
