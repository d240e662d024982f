"""The results of Abdanan Mehdizadeh et al. 2023, on private recordings of cows in a barn."""

TOTAL = "total"

# The result of the paper's search. Only the SGLDM has features named entropy and energy.
SELECTED_FEATURES = (
    "sgldm.entropy",
    "sgldm.energy",
    "sgldm.local_homogeneity",
    "glcm.contrast",
    "glcm.inverse_difference_moment_normalised",
)

# Table 2 as printed, in per cent: precision, recall and F1 for each of these rows.
_ROW_NAMES = ("bite", "chew", "chew-bite", "sorting", TOTAL)
_TABLE_2 = {
    "svm": (
        (99.21, 93.59, 96.32),
        (96.73, 93.79, 95.24),
        (89.07, 96.47, 92.62),
        (97.73, 99.19, 98.45),
        (95.90, 95.76, 95.66),
    ),
    "knn": (
        (98.12, 89.32, 93.51),
        (97.91, 93.90, 95.86),
        (86.12, 96.63, 91.07),
        (95.79, 98.99, 97.36),
        (94.48, 94.71, 94.45),
    ),
    "decision tree": (
        (97.63, 88.73, 92.97),
        (97.07, 89.74, 93.26),
        (82.14, 95.63, 88.37),
        (94.37, 98.35, 96.32),
        (92.80, 93.11, 92.73),
    ),
    "mlp": (
        (100.0, 92.42, 96.06),
        (94.80, 90.57, 92.64),
        (86.21, 94.31, 90.08),
        (95.73, 95.73, 95.73),
        (94.18, 93.25, 93.63),
    ),
    "naive bayes": (
        (96.17, 86.87, 91.28),
        (93.42, 91.61, 92.51),
        (84.12, 90.97, 87.41),
        (92.79, 97.86, 95.26),
        (91.62, 91.82, 91.61),
    ),
    "k-means": (
        (93.61, 88.44, 90.95),
        (91.53, 89.05, 90.27),
        (79.87, 87.24, 83.39),
        (93.46, 93.61, 93.53),
        (89.62, 89.58, 89.54),
    ),
}


def get_published_scores(classifier: str, kind: str) -> list[float | None]:
    """Return precision, recall and F1 from 0 to 1. Each is None if the paper lacks `kind`."""
    if kind not in _ROW_NAMES:
        return [None] * 3
    return [round(value / 100, 4) for value in _TABLE_2[classifier][_ROW_NAMES.index(kind)]]
