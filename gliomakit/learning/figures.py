"""The figures of a validation, in the order and by the names in which they are shown."""

FIGURE_TITLES = {
    "auc": "AUC",
    "accuracy": "Accuracy",
    "majority_rate": "Majority rate",
    "balanced_accuracy": "Balanced accuracy",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "ppv": "PPV",
    "npv": "NPV",
}
