"""A siamese network trained with the contrastive loss, the triplet loss or InfoNCE."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from eaml import losses, network, springs
from eaml._support.arrays import Floats, Ints, Seed
from eaml._support.inputs import (
    check_choice,
    check_matches,
    check_number,
    check_rows,
    check_tables,
    make_rng,
)
from eaml._support.scaling import fit_limits, fit_scaling, no_limits
from eaml._support.threads import BLOCK, single_threaded, slices
from eaml.descent import Adam
from eaml.estimators.base import PairEmbedding
from eaml.estimators.batches import balanced_batches, pixel_maps
from eaml.estimators.sample import take_sample

Callback = Callable[[int, "ContrastiveEmbedding"], object]
#: The loss of a batch and its gradient, from the embedded rows and the numbers of the items.
BatchLoss = Callable[[Floats, Ints], tuple[float, Floats]]

#: What "auto" means, under the contrastive loss and under the two losses on the sphere.
AUTO: dict[str, tuple[Any, Any]] = {
    "n_components": (2, 128),
    "hidden_layer_sizes": ((256, 128, 128), (512,)),
    "learning_rate": (0.003, 0.001),
    "shift": (0.05, 0.08),
    "warp": (0.2, 0.3),
}


class ContrastiveEmbedding(PairEmbedding):
    """A network that maps matching rows close together, and others apart.

    It is trained with Adam. Features are standardised inside, and constant ones ignored; pixels
    all share one scale.

    Parameters
    ----------
    n_components : int or "auto", default="auto"
        The dimension of the embedding. "auto" is 2 for the contrastive loss, which can be drawn,
        and 128 for the others. More than two give better neighbours.
    loss : {"contrastive", "triplet", "infonce"}, default="contrastive"
        :func:`~eaml.springs.contrastive_loss` with a margin of 1, as any other would only rescale
        the embedding; :func:`~eaml.losses.triplet_loss`; or :func:`~eaml.losses.infonce_loss`.
        The last two embed on the unit sphere, and suit many classes or classes not yet seen.
    margin : float, default=0.2
    mining : {"semihard", "all", "hardest"}, default="semihard"
        For the triplet loss.
    temperature : float or "auto", default="auto"
        For InfoNCE. "auto" is 0.05 for pictures, and 0.1 for tables.
    image_shape : tuple of int, optional
        (height, width) or (height, width, channels), if each row is a flattened picture. In
        training, pictures are then shifted and warped at random.
    hidden_layer_sizes : sequence of int or "auto", default="auto"
        "auto" is (256, 128, 128) for the contrastive loss, and (512,) for the others. Empty for a
        linear map.
    n_steps : int or "auto", default="auto"
        "auto" shows each row or pair about 100 times, within 200 to 3000 steps. The learning rate
        is planned to reach zero at the last step, so there is no test of convergence.
    batch_size : int, default=128
        Rows in a step of :meth:`fit`, which uses all their pairs; otherwise, pairs or triplets.
        For the triplet loss and InfoNCE, :meth:`fit` draws up to ``batch_size // 2`` classes, and
        equally many rows of each, so that a row finds a match however many classes there are.
    learning_rate : float or "auto", default="auto"
        The rate at its peak, a twentieth of the way through. "auto" is 0.003 for the contrastive
        loss, and 0.001 for the others.
    noise : float, default=0.3
        For tables: the standard deviation of the noise added to standardised rows in training,
        which keeps the network from memorising them. Lower it if fine detail decides the class.
    shift : float or "auto", default="auto"
        For pictures: the largest shift, as a fraction of the height or width. "auto" is 0.05 for
        the contrastive loss, and 0.08 for the others.
    warp : float or "auto", default="auto"
        For pictures: each is turned, stretched and slanted by a 2×2 matrix whose entries are
        within this of the identity's. "auto" is 0.2 for the contrastive loss, and otherwise 0.3.
    random_state : int, Generator, RandomState or None, default=None

    Attributes
    ----------
    coefs_ : list of ndarray
    intercepts_ : list of ndarray
        Each layer's weights, of shape (inputs, outputs), and biases. The first layer takes the
        standardised rows, without any constant features of a table.
    mean_ : ndarray of shape (d,)
    scale_ : ndarray of shape (d,)
        The standardisation.
    limits_ : ndarray of shape (2, d)
        Each column of a table is clipped to these first. In training, only wild cells lie beyond.
    loss_curve_ : ndarray of shape (n_steps,)
        The loss of each step's batch.

    Examples
    --------
    >>> import numpy as np
    >>> from eaml import ContrastiveEmbedding
    >>> from eaml.datasets import load
    >>> X, y = load("wine", return_X_y=True)
    >>> model = ContrastiveEmbedding(random_state=0).fit(X[::2], y[::2])
    >>> a, b, c = model.transform(X[[1, 3, 177]])  # unseen wines of classes 0, 0 and 2
    >>> bool(np.linalg.norm(a - b) < 0.5 < np.linalg.norm(a - c))
    True
    """

    def __init__(
        self,
        n_components: int | str = "auto",
        *,
        loss: str = "contrastive",
        margin: float = 0.2,
        mining: str = "semihard",
        temperature: float | str = "auto",
        image_shape: Sequence[int] | None = None,
        hidden_layer_sizes: Sequence[int] | str = "auto",
        n_steps: int | str = "auto",
        batch_size: int = 128,
        learning_rate: float | str = "auto",
        noise: float = 0.3,
        shift: float | str = "auto",
        warp: float | str = "auto",
        random_state: Seed = None,
    ) -> None:
        self.n_components = n_components
        self.loss = loss
        self.margin = margin
        self.mining = mining
        self.temperature = temperature
        self.image_shape = image_shape
        self.hidden_layer_sizes = hidden_layer_sizes
        self.n_steps = n_steps
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.noise = noise
        self.shift = shift
        self.warp = warp
        self.random_state = random_state

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        callback: Callback | None = None,
        *,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Learn from rows ``X``, of shape (n, d), which match where their classes ``y`` do.

        ``callback(step, model)`` is called before training, with step 0, and after each step.
        It may call ``model.transform`` to watch the embedding form. Two rows with the same value
        in ``groups``, such as one patient's visits, make no pair. Under the triplet loss and
        InfoNCE, a row that is alone in its class is matched with a distorted copy of itself.
        """
        self._begin_fit()
        rows, labels, _, families, *_ = take_sample(self, X, y, groups)

        def loss(E: Floats, batch: Ints) -> tuple[float, Floats]:
            if families is None:
                return self._loss(E, labels[batch])
            return self._loss(E, labels[batch], families[batch])

        return self._train(rows, 1, loss, callback, labels if self._on_sphere else None)

    def fit_pairs(
        self, A: ArrayLike, B: ArrayLike, same: ArrayLike, callback: Callback | None = None
    ) -> Self:
        """Learn from the pairs ``(A[i], B[i])``, with no need of classes.

        ``A`` and ``B`` have shape (n_pairs, d). ``same`` is True or 1 for a pair that matches,
        and False, 0 or −1 for one that does not. ``callback`` is as in :meth:`fit`.

        The contrastive loss needs pairs of both kinds. The triplet loss and InfoNCE take only
        pairs that match, and use the rest of each batch as negatives.
        """
        self._begin_fit()
        rows = np.vstack(check_tables(self, A=A, B=B))
        matches = check_matches(same, len(rows) // 2)
        if self._on_sphere:
            if not matches.all() or len(matches) < 2:
                raise ValueError(
                    f"loss={self.loss!r} compares a row's match with the rows of other pairs, so "
                    "it needs several pairs that match and cannot use one that does not. Give only "
                    "those that match, or use fit_triplets or loss='contrastive'."
                )
            return self._train(rows, 2, lambda E, batch: self._loss(E, np.tile(batch, 2)), callback)
        if matches.all() or not matches.any():
            raise ValueError(
                f"same is {matches[0]} for every pair. Give some pairs that match and some that "
                "do not: springs of one kind only collapse or scatter the embedding."
            )

        def loss(E: Floats, batch: Ints) -> tuple[float, Floats]:
            value, slope = springs.given_pairs(E[: len(batch)] - E[len(batch) :], matches[batch])
            return value, np.vstack([slope, -slope])

        return self._train(rows, 2, loss, callback)

    def fit_triplets(
        self,
        anchors: ArrayLike,
        positives: ArrayLike,
        negatives: ArrayLike,
        callback: Callback | None = None,
    ) -> Self:
        """Learn that ``anchors[i]`` is nearer to ``positives[i]`` than to ``negatives[i]``.

        All three have shape (n_triplets, d). The triplet loss uses just these triplets, with no
        mining. The contrastive loss makes two pairs of each. InfoNCE also takes the rest of the
        batch as negatives. ``callback`` is as in :meth:`fit`.
        """
        self._begin_fit()
        rows = np.vstack(
            check_tables(self, anchors=anchors, positives=positives, negatives=negatives)
        )

        def loss(E: Floats, batch: Ints) -> tuple[float, Floats]:
            n = len(batch)
            if self.loss == "infonce":
                return self._loss(E, np.r_[:n, : 2 * n])
            # Row i is an anchor, row n + i its positive, and row 2n + i its negative.
            positive, negative = (np.eye(3 * n, k=k, dtype=bool) for k in (n, 2 * n))
            positive[n:] = False
            if self.loss == "triplet":
                return losses.triplet(E, positive, negative, self.margin, "all")
            return springs.marked_pairs(E, positive | positive.T, negative | negative.T)

        return self._train(rows, 3, loss, callback)

    def transform(self, X: ArrayLike) -> Floats:
        """Embed the raw rows ``X``, giving shape (n, n_components).

        After training with the triplet loss or InfoNCE, each row has unit length.
        """
        return self._embed(check_rows(self, X))

    def _embed(self, rows: Floats) -> Floats:
        parts = slices(len(rows), BLOCK // 256)
        E = np.vstack(
            [network.forward(self._parameters, self._standardize(rows[p]))[-1] for p in parts]
        )
        return losses.to_sphere(E)[0] if self._on_sphere else E

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "coefs_")

    def _loss(self, E: Floats, labels: Ints, groups: Ints | None = None) -> tuple[float, Floats]:
        """Return the loss of a batch of embedded rows, and its gradient in ``E``."""
        tables = losses.pair_tables(labels, groups)
        if self.loss == "triplet":
            return losses.triplet(E, *tables, self.margin, self.mining)
        if self.loss == "infonce":
            return losses.infonce(E, *tables, self._setting("temperature"))
        return springs.marked_pairs(E, *tables)

    def _begin_fit(self) -> None:
        self.__dict__.pop("coefs_", None)
        check_choice("loss", self.loss, ["contrastive", "triplet", "infonce"])
        self._on_sphere = self.loss != "contrastive"
        check_number("n_components", self._setting("n_components"), 1, whole=True)
        if self._on_sphere and self.n_components == 1:  # scikit-learn's checks forbid an error
            warnings.warn(
                f"With n_components=1, loss={self.loss!r} puts every row at 1 or -1 and learns "
                "nothing. Give it more components, or use loss='contrastive'.",
                stacklevel=3,
            )
        _check_sizes("hidden_layer_sizes", self._setting("hidden_layer_sizes"), "(256, 128)")
        check_number("margin", self.margin, 0, 2, above=True)
        check_choice("mining", self.mining, losses.MININGS)
        check_number("temperature", self._setting("temperature"), losses.LOWEST_TEMPERATURE)
        check_number("n_steps", self.n_steps, 1, whole=True, also=["auto"])
        check_number("batch_size", self.batch_size, 4 if self._on_sphere else 3, whole=True)
        check_number("learning_rate", self._setting("learning_rate"), 0, 1, above=True)
        check_number("noise", self.noise, 0, 10)
        check_number("shift", self._setting("shift"), 0, 0.5)
        check_number("warp", self._setting("warp"), 0, 0.5)

    def _setting(self, name: str) -> Any:
        """Return a parameter's value, or what "auto" means for it."""
        value = getattr(self, name)
        if not (isinstance(value, str) and value == "auto"):
            return value
        if name == "temperature":
            return 0.1 if self.image_shape is None else 0.05
        return AUTO[name][self._on_sphere]

    def _fit_scale(self, rows: Floats) -> None:
        d, shape = rows.shape[1], self.image_shape
        if shape is not None:
            _check_sizes("image_shape", shape, "(28, 28)")
            if len(shape) not in (2, 3) or np.prod(shape) != d:
                raise ValueError(
                    f"image_shape={shape!r} does not describe rows of {d} values. Give (height, "
                    f"width) or (height, width, channels), whose product is {d}."
                )
        self.limits_ = fit_limits(rows) if shape is None else no_limits(d)
        cells = rows.clip(*self.limits_) if shape is None else rows.reshape(-1, 1)
        mean, scale, varies = fit_scaling(cells)
        self.mean_, self.scale_ = np.full(d, mean), np.full(d, scale)
        self._used = varies if shape is None else np.ones(d, bool)

    def _standardize(self, rows: Floats) -> Floats:
        return ((rows.clip(*self.limits_) - self.mean_) / self.scale_).compress(self._used, axis=1)

    def _train(
        self,
        rows: Floats,
        sides: int,
        loss: BatchLoss,
        callback: Callback | None,
        classes: Ints | None = None,
    ) -> Self:
        """Descend ``loss(embedded rows, batch)``. Item i of n owns rows i, n + i, ... by side.

        If the items' ``classes`` are given, the batches are balanced among them.
        """
        rng = make_rng(self.random_state)
        self._fit_scale(rows)
        Z, n = self._standardize(rows).astype(np.float32), len(rows) // sides
        size = min(int(self.batch_size), n)
        steps = np.clip(100 * n // size, 200, 3000) if self.n_steps == "auto" else self.n_steps
        balanced = None if classes is None else balanced_batches(classes, int(self.batch_size), rng)
        augment = self._augmentation(Z, rng)
        sizes = [Z.shape[1], *self._setting("hidden_layer_sizes"), self._setting("n_components")]
        peak_rate = float(self._setting("learning_rate"))
        # Springs start best from a small embedding. On the sphere, size means nothing, and a small
        # first layer lets what is learned about the features outweigh the random start.
        small_layer = 0 if self._on_sphere else -1
        self._parameters = parameters = network.initial_parameters(sizes, rng, small_layer)
        self.coefs_, self.intercepts_ = parameters[::2], parameters[1::2]  # the same arrays
        self._n_features_out = sizes[-1]
        # Off the sphere no distance depends on the last bias, and Adam would magnify its rounding.
        trained = slice(None if self._on_sphere else -1)
        adam, curve = Adam(parameters[trained], beta1=0.9, beta2=0.99), np.empty(int(steps))

        def show(step: int) -> None:
            self.loss_curve_ = curve[:step]
            if callback is not None:
                callback(step, self)

        with single_threaded():
            show(0)
            for step in range(len(curve)):
                batch = rng.choice(n, size, replace=False) if balanced is None else next(balanced)
                chosen = (batch + n * np.arange(sides)[:, None]).ravel()
                layers = network.forward(parameters, augment(chosen))
                curve[step], slope = loss(layers[-1], batch)
                slopes = network.backward(parameters, layers, slope)[trained]
                for gradient in slopes:
                    gradient += 1e-15  # or an idle unit's mean fades into slow denormal numbers
                done = (step + 0.5) / len(curve)
                rate = peak_rate * min(done / 0.05, (1 - done) / 0.95)
                adam.step(slopes, [rate] * len(slopes))
                show(step + 1)
        return self

    def _augmentation(self, Z: Floats, rng: np.random.Generator) -> Callable[[Ints], Floats]:
        """Return a function that fetches rows of ``Z``, changed a little and anew at each call."""
        d, noise = Z.shape[1], np.float32(self.noise)
        if self.image_shape is not None:
            maps = pixel_maps(self.image_shape, self._setting("shift"), self._setting("warp"), rng)
            return lambda rows: Z.take(d * rows[:, None] + rng.choice(maps, len(rows)))
        if self._on_sphere:
            # Stretches of one long draw serve as well as new draws, which take a third of a linear
            # map's step. The contrastive loss draws anew, so that a seed gives what it always has.
            stretches = sliding_window_view(noise * rng.standard_normal(BLOCK + d, np.float32), d)
            return lambda rows: Z[rows] + stretches[rng.integers(BLOCK, size=len(rows))]
        return lambda rows: Z[rows] + noise * rng.standard_normal((len(rows), d), np.float32)


def _check_sizes(name: str, sizes: Any, example: str) -> None:
    if np.ndim(sizes) != 1:
        raise ValueError(f"{name}={sizes!r} is not allowed: give a tuple such as {example}.")
    for i, size in enumerate(sizes):
        check_number(f"{name}[{i}]", size, 1, whole=True)
