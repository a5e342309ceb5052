"""Colours and Matplotlib settings. The hues are from Okabe and Ito's and Paul Tol's palettes,
which were designed for readers with colour-vision deficiencies."""

import matplotlib as mpl
from cycler import cycler

#: Named colours for anything that is neither a class nor a method.
COLORS = {
    "blue": "#0072B2",
    "orange": "#E69F00",
    "green": "#009E73",
    "pink": "#CC79A7",
    "sky": "#56B4E9",
    "red": "#D55E00",
    "indigo": "#332288",
    "olive": "#999933",
    "wine": "#882255",
    "black": "#222222",
    "grey": "#777777",
    "light": "#BBBBBB",
}

#: The colour of class 0, class 1, and so on.
CLASS_COLORS = list(COLORS.values())[:10]
CLASS_MARKERS = "o^sDvP<X>h"

_METHODS = {
    "euclidean": ("Euclidean", "grey"),
    "manhattan": ("Manhattan", "light"),
    "mahalanobis": ("Mahalanobis", "olive"),
    "nca": ("NCA", "sky"),
    "lmnn": ("LMNN", "green"),
    "itml": ("ITML", "pink"),
    "ga_global": ("GA-global", "orange"),
    "eaml": ("EAML", "red"),
    "gradient_eaml": ("Gradient EAML", "indigo"),
    "svm": ("RBF SVM", "black"),
    "extra_trees": ("Extra trees", "wine"),
    "kernel_eaml": ("Kernel EAML", "blue"),
    # Twelve hues are all that stay apart, so keep these off figures with ITML, Mahalanobis and NCA.
    "tuned_svm": ("Tuned SVM", "pink"),
    "boosting": ("Boosting", "olive"),
    "catboost": ("CatBoost", "sky"),
}

#: The printed name of each method, by key: "euclidean", "nca", "ga_global", "eaml", ...
METHOD_NAMES = {key: name for key, (name, _) in _METHODS.items()}

#: The colour of each method throughout the book, by the same keys.
METHOD_COLORS = {key: COLORS[color] for key, (_, color) in _METHODS.items()}


def use_style() -> None:
    """Give all later figures the book's look. They are 7.5 inches wide, like its text."""
    mpl.rc("figure", figsize=(7.5, 3.4), facecolor="white")
    mpl.rc("figure.constrained_layout", use=True)
    mpl.rc("font", size=10)
    mpl.rc("axes", titlesize=10.5, edgecolor="#555555", prop_cycle=cycler(color=CLASS_COLORS))
    mpl.rc("axes.spines", top=False, right=False)
    mpl.rc("xtick", labelsize=9)
    mpl.rc("ytick", labelsize=9)
    mpl.rc("legend", fontsize=9, frameon=False)
    mpl.rc("lines", linewidth=1.8)
    mpl.rc("image", cmap="cividis")


def plain(text: object) -> str:
    r"""Make Matplotlib show a name as it was typed, and not read ``$...$`` as mathematics.

    >>> from eaml.plots import plain
    >>> print(plain("cost in $"))
    cost in \$
    """
    # A legend drops any label that starts with an underscore, so a zero-width space goes first.
    return ("\u200b" * str(text).startswith("_") + str(text)).replace("$", r"\$")
