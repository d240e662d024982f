"""The results of Li et al. 2021. Scores are (precision, recall, F1), in thousandths."""

from cudlog.recognition.bundle import ClassifierMethod

OVERALL = "overall"
PARAMETER_COUNTS = {
    ClassifierMethod.CONV1D: 348_770,
    ClassifierMethod.CONV2D: 431_290,
    ClassifierMethod.BILSTM: 392_050,
}
MS_PER_S = {
    ClassifierMethod.CONV1D: "70 to 74",
    ClassifierMethod.CONV2D: "59 to 75",
    ClassifierMethod.BILSTM: "85 to 88",
}
TABLE_4_MODEL = (ClassifierMethod.BILSTM, "filtered-imbalanced")

# The columns of Table 3, in order.
DATA_VARIANTS = (
    "original-imbalanced",
    "original-balanced",
    "filtered-imbalanced",
    "filtered-balanced",
)
TABLE_3 = {
    ClassifierMethod.CONV1D: {
        "bite": ((782, 819, 800), (827, 819, 823), (783, 790, 786), (837, 781, 808)),
        "chew": ((893, 901, 897), (753, 638, 691), (865, 932, 897), (667, 857, 750)),
        "chew-bite": ((779, 744, 761), (615, 714, 661), (818, 700, 754), (683, 533, 599)),
        OVERALL: ((840, 841, 840), (731, 724, 725), (837, 839, 838), (729, 724, 726)),
    },
    ClassifierMethod.CONV2D: {
        "bite": ((810, 810, 810), (851, 819, 835), (728, 867, 791), (844, 876, 860)),
        "chew": ((900, 920, 910), (823, 752, 786), (941, 886, 913), (820, 867, 843)),
        "chew-bite": ((821, 789, 805), (712, 800, 753), (821, 817, 819), (821, 743, 780)),
        OVERALL: ((861, 862, 861), (795, 790, 792), (869, 862, 865), (828, 829, 828)),
    },
    ClassifierMethod.BILSTM: {
        "bite": ((829, 829, 829), (855, 895, 874), (820, 867, 843), (881, 848, 864)),
        "chew": ((935, 929, 932), (767, 848, 805), (935, 895, 915), (864, 905, 884)),
        "chew-bite": ((841, 850, 845), (831, 705, 763), (824, 861, 842), (837, 829, 833)),
        OVERALL: ((889, 888, 888), (818, 816, 817), (883, 880, 881), (860, 860, 860)),
    },
}
TABLE_4 = {
    "species": {
        "bite, alfalfa": (742, 697, 719),
        "bite, tall fescue": (630, 436, 515),
        "chew, alfalfa": (720, 753, 736),
        "chew, tall fescue": (784, 835, 809),
        "chew-bite, alfalfa": (838, 801, 819),
        "chew-bite, tall fescue": (851, 905, 877),
        OVERALL: (793, 797, 795),
    },
    "height": {
        "bite, short": (590, 418, 489),
        "bite, tall": (500, 480, 490),
        "chew, short": (594, 603, 599),
        "chew, tall": (771, 723, 746),
        "chew-bite, short": (723, 804, 761),
        "chew-bite, tall": (746, 779, 762),
        OVERALL: (694, 698, 696),
    },
}


def get_published_scores(
    method: ClassifierMethod, data_variant: str, factor: str, class_name: str
) -> tuple[float | None, ...]:
    """Return precision, recall and F1 from 0 to 1. Each is None if the paper lacks the class."""
    if factor:
        scores = TABLE_4.get(factor, {}).get(class_name.casefold())
    else:
        row = TABLE_3[method].get(class_name)
        scores = row[DATA_VARIANTS.index(data_variant)] if row else None
    return tuple(value / 1000 for value in scores) if scores else (None, None, None)
