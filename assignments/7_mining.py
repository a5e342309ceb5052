# %% [markdown]
# # Assignment 7: Mining when the labels are wrong
#
# A hard negative is an item of another class that looks just like the query. But what if it
# *is* just like the query, and was filed twice under two labels? You will build two families of
# miners, train with each, and find out which of them such **false negatives** can fool.
#
# You need chapters 3 and 21. Allow two to three hours. There are 30 marks.
#
# Replace each `raise NotImplementedError()` with your code, and each "your answer" line with your
# text. Write your functions with NumPy alone: a call to `eaml`, SciPy or scikit-learn earns no
# marks. They must also leave the arrays that they are given unchanged.
#
# The check after each task tries a small case, and marking adds random ones. Do not edit the checks
# or the headings. Before you hand in the `.ipynb` file, restart the kernel and run every cell.
#
# Marks are given case by case, and a slip in one function is not charged again in a later one. In
# the personal part, type what your own functions give, or 0 for a number that you cannot find.
#
# Start by typing your student ID between the quotes. Part of your data is made from it.

# %%
STUDENT_ID = "example"

# %%
# Given: imports, some helpers, and the data for your personal part.
import matplotlib.pyplot as plt
import numpy as np

from checks import (
    check_form,
    expect,
    personal_rng,
    run_check,
    typed_answer,
)
from eaml import plots, retrieval_scores
from eaml.datasets import load

plots.use_style()


def unit(E):
    """Scale each row to length 1."""
    return E / np.linalg.norm(E, axis=1, keepdims=True)


def distances(U, V):
    """Return the distances between two sets of rows of length 1."""
    return np.sqrt(np.maximum(2 - 2 * U @ V.T, 0))


def small_batch():
    """Return E, positives and P, for the checks."""
    E, positives = np.array([[0.0], [3], [4], [9]]), np.array([1, 0, 3, 2])
    P = np.array([[0, 0, 2, 0], [0, 0, 1, 1], [0, 2, 0, 0], [2, 0, 0, 0]]) / 2
    return E, positives, P


def personal_data(student_id):
    """Return 24 rows of length 1, their classes, and their positives."""
    rng = personal_rng(student_id)
    y = np.arange(24) // 4
    U = unit(np.eye(6)[y] + 0.4 * rng.normal(size=(24, 6)))
    return U, y, np.arange(24).reshape(-1, 2)[:, ::-1].ravel()


# %% [markdown]
# ## 1. A window of ranks
#
# We describe a miner by a table $P$, in which $P_{ij}$ is the chance that query $i$ takes item $j$
# as its negative. Each row adds up to 1, and is 0 wherever $y_j = y_i$.
#
# Row $i$ of `T` holds the distances from query $i$. Sort that query's negatives, nearest first.
# Pass over the first `skip` of them, and give equal chances to the next `count`, or to all that
# are left if there are fewer. At least one is always left. Break ties as you like.
#
# Hardest mining is `skip=0, count=1`, and a huge `count` is no mining at all. A `skip` above 0
# says that the very hardest negatives are too good to be true.


# %%
def window_chances(T, y, skip, count):
    """Shapes: distances (n, n), classes (n,) -> chances (n, n)."""
    # BEGIN SOLUTION
    negative = y[:, None] != y
    nearest_first = np.argsort(np.where(negative, T, np.inf), axis=1)
    ranks = np.argsort(nearest_first, axis=1)
    chosen = negative & (ranks >= skip) & (ranks < skip + count)
    return chosen / chosen.sum(axis=1, keepdims=True)
    # END SOLUTION


# %%
# Check 7.1 (4 marks): window_chances
@run_check
def check_7_1():
    x, y = np.array([0.0, 1, 7, 3]), np.array([0, 0, 1, 2])
    T = np.abs(x[:, None] - x)
    chances = np.eye(4)[[3, 3, 3, 1]]
    why = "The point at 3 is everyone's hardest negative, and its own is at 1."
    expect(window_chances, T, y, 0, 1, gives=chances, why=why)
    chances = np.array(
        [[0, 0, 2, 0], [0, 0, 2, 0], [1, 1, 0, 0], [1, 0, 1, 0]]
    )
    why = "After one is skipped, the first two queries have only one left."
    expect(window_chances, T, y, 1, 2, gives=chances / 2, why=why)


# BEGIN HIDDEN TESTS
def cases_7_1(marker):
    def batch(skip, count):
        x = marker.rng.random(6)
        y = marker.rng.permutation([4, 4, 1, 1, 7, 9])
        return np.abs(x[:, None] - x), y, skip, count

    marker.compare(1, "the hardest negative", lambda: batch(0, 1))
    marker.compare(1, "the three hardest", lambda: batch(0, 3))
    marker.compare(1, "some are skipped", lambda: batch(2, 2))
    marker.compare(1, "the negatives run out", lambda: batch(0, 5))


# END HIDDEN TESTS


# %% [markdown]
# ## 2. Every distance gets its turn
#
# Two random points on the unit sphere in $c$ dimensions are at a distance $t$ whose density is
#
# $$
# q(t) \propto t^{c-2}\, \big(1 - t^2/4\big)^{(c-3)/2}.
# $$
#
# For large $c$ this has a narrow peak near $\sqrt{2}$, so random negatives are nearly all equally
# easy. **Distance-weighted sampling**, from *Sampling Matters in Deep Embedding Learning* by Wu,
# Manmatha, Smola and Krähenbühl (ICCV 2017), undoes that by
# giving a negative at distance $t$ a chance proportional to $1 / q(t)$. In our version, first clip
# every distance to the range from `floor` to 1.4, so that no weight is infinite.
#
# Your function must work in 2000 dimensions, where $q$ is too small for floating point. Work with
# logarithms, and take out the largest of each query's *negatives* before you exponentiate.


# %%
def weighted_chances(T, y, n_dims, floor):
    """Shapes: distances (n, n), classes (n,) -> chances (n, n)."""
    # BEGIN SOLUTION
    t = np.clip(T, floor, 1.4)
    log_q = (n_dims - 2) * np.log(t) + (n_dims - 3) / 2 * np.log(1 - t**2 / 4)
    log_weights = np.where(y[:, None] != y, -log_q, -np.inf)
    log_weights -= log_weights.max(axis=1, keepdims=True)
    return np.exp(log_weights) / np.exp(log_weights).sum(axis=1, keepdims=True)
    # END SOLUTION


# %%
# Check 7.2 (4 marks): weighted_chances
@run_check
def check_7_2():
    T = np.array([[0.0, 0.1, 1.0], [0.1, 0.0, 1.9], [1.0, 1.9, 0.0]])
    y = np.arange(3)
    chances = np.array([[0, 2, 1], [2.8, 0, 1], [1.4, 1, 0]])
    chances /= chances.sum(axis=1, keepdims=True)
    why = (
        "In 3 dimensions q(t) is t. The clipped distances are 0.5, 1 and 1.4."
    )
    expect(weighted_chances, T, y, 3, 0.5, gives=chances, why=why)
    T = np.array([[0.0, 1.2, 1.0], [1.2, 0.0, 1.2], [1.0, 1.2, 0.0]])
    y = np.array([0, 0, 1])
    near, far = 1 / 0.75, 1 / (1.2**3 * 0.64)
    chances = np.array([[0, 0, 1], [0, 0, 1], [near, far, 0]])
    chances[2] /= near + far
    why = "In 5 dimensions q(1) is 0.75, and q(1.2) is 1.2³ times 0.64."
    expect(weighted_chances, T, y, 5, 0.5, gives=chances, why=why)
    chances[2] = [1, 0, 0]
    why = "In 2000 dimensions the nearest negative takes everything."
    expect(weighted_chances, T, y, 2000, 0.5, gives=chances, why=why)


# BEGIN HIDDEN TESTS
def cases_7_2(marker):
    rng = marker.rng

    def batch(n_dims, low=0.6, high=1.3):
        T = np.triu(rng.uniform(low, high, (5, 5)), k=1)
        y = rng.permutation([4, 4, 1, 1, 7])
        return T + T.T, y, int(n_dims), rng.uniform(0.4, 0.5)

    marker.compare(1, "three dimensions", lambda: batch(3))
    marker.compare(1, "more dimensions", lambda: batch(rng.integers(4, 12)))
    marker.compare(1, "distances to be clipped", lambda: batch(3, 0.1, 1.9))
    marker.compare(1, "2000 dimensions", lambda: batch(2000, 1.1, 1.11))


# END HIDDEN TESTS


# %% [markdown]
# ## 3. The expected triplet loss
#
# We need not draw the negatives at all, as we can average over the draw. Row $e_i$ of `E` is an
# embedding, $t_{ij} = \lVert e_i - e_j \rVert$, and item `positives[i]`, written $i^+$, is the
# positive of query $i$. With a margin $\gamma$, return
#
# $$
# L = \frac{1}{n} \sum_i \sum_j P_{ij} \max(0,\, t_{ii^+} - t_{ij} + \gamma).
# $$
#
# Do not assume that the rows of `E` have length 1, or that a query is its positive's positive.


# %%
def expected_loss(E, positives, P, margin):
    """Shapes: (n, c), (n,), (n, n) -> one number."""
    # BEGIN SOLUTION
    t = np.linalg.norm(E[:, None] - E, axis=2)
    to_positive = t[np.arange(len(E)), positives]
    costs = np.maximum(0, to_positive[:, None] - t + margin)
    return (P * costs).sum() / len(E)
    # END SOLUTION


# %%
# Check 7.3 (3 marks): expected_loss
@run_check
def check_7_3():
    why = "Query 1 pays half of 3 - 1 + 0.5, and query 2 pays 5 - 1 + 0.5."
    loss = (2.5 / 2 + 4.5) / 4
    expect(expected_loss, *small_batch(), 0.5, gives=loss, why=why)


# BEGIN HIDDEN TESTS
def random_batch(rng, margin=10.0, mutual=True):
    """With the default margin, every triplet has a cost."""
    y = np.arange(6) // (2 if mutual else 3)
    positives = [1, 0, 3, 2, 5, 4] if mutual else [1, 2, 1, 4, 5, 3]
    P = rng.random((6, 6)) * (y[:, None] != y)
    P /= P.sum(axis=1, keepdims=True)
    return rng.normal(size=(6, 2)), np.array(positives), P, margin


def triplet_cases(marker, **how):
    rng = marker.rng
    title = "every triplet has a cost"
    marker.compare(1, title, lambda: random_batch(rng), **how)
    title = "some triplets are satisfied"
    marker.compare(1, title, lambda: random_batch(rng, rng.random()), **how)
    title = "a query is not its positive's positive"
    marker.compare(1, title, lambda: random_batch(rng, mutual=False), **how)


def cases_7_3(marker):
    triplet_cases(marker)


# END HIDDEN TESTS


# %% [markdown]
# ## 4. Its gradient
#
# Mining only chooses the triplets, so treat $P$ as a constant. Each triplet that has a cost then
# adds to $\partial L / \partial t_{ii^+}$, and takes as much from $\partial L / \partial t_{ij}$.
# Collect these in one $n \times n$ table. Then use
# $\partial t_{ij} / \partial e_i = (e_i - e_j) / t_{ij}$, and remember that a distance has two ends.
#
# Let two items in the same place exert no force on each other. Work with whole tables, or the
# experiment will be slow.


# %%
def expected_gradient(E, positives, P, margin):
    """Return the gradient of expected_loss, in the shape of E."""
    # BEGIN SOLUTION
    queries = np.arange(len(E))
    t = np.linalg.norm(E[:, None] - E, axis=2)
    active = t[queries, positives][:, None] - t + margin > 0
    slopes = -P * active / len(E)  # dL/dt
    slopes[queries, positives] -= slopes.sum(axis=1)
    both_ends = slopes + slopes.T
    forces = np.divide(both_ends, t, out=np.zeros_like(t), where=t > 0)
    return forces.sum(axis=1, keepdims=True) * E - forces @ E
    # END SOLUTION


# %%
# Check 7.4 (4 marks): expected_gradient
@run_check
def check_7_4():
    gradient = np.array([[-0.5], [2.0], [-2.5], [1.0]]) / 4
    why = "Two triplets cost: (1, 0, 2), with chance 1/2, and (2, 3, 1)."
    expect(expected_gradient, *small_batch(), 0.5, gives=gradient, why=why)
    E, positives, P = small_batch()
    why = "Items in one place exert no force."
    expect(expected_gradient, 0 * E, positives, P, 0.5, gives=0 * E, why=why)


# BEGIN HIDDEN TESTS
def cases_7_4(marker):
    def of_your_loss(yours, E, *rest):
        return marker.slopes(lambda E: yours.expected_loss(E, *rest), E)

    def twins():
        E, *rest = random_batch(marker.rng)
        E[2] = E[0]
        return E, *rest

    triplet_cases(marker, carried=of_your_loss)
    marker.compare(1, "two items in one place", twins, carried=of_your_loss)


# END HIDDEN TESTS


# %% [markdown]
# ## 5. Scoring near misses
#
# For MAP@R a result is right or wrong. A search engine may also want credit for a near miss, such as
# another character of the right alphabet. So let each result have a **gain**, and let the first $k$
# results of a query score
#
# $$
# \text{DCG} = \sum_{r=1}^{k} \frac{\text{gain of result } r}{\log_2(r + 1)}.
# $$
#
# The **normalised discounted cumulative gain**, or nDCG, divides this by the DCG of the best
# possible order of the *whole* gallery. Row $i$ of `T` holds the distances from query $i$ to the
# gallery, and row $i$ of `gains` the gains. Return the mean nDCG of the queries, leaving out any
# whose gains are all 0. The gallery has at least $k$ items, and holds no query.


# %%
def ndcg(T, gains, k):
    """Shapes: (m, n), (m, n) -> a number between 0 and 1."""
    # BEGIN SOLUTION
    discounts = 1 / np.log2(np.arange(k) + 2)
    results = np.argsort(T, axis=1)[:, :k]
    earned = np.take_along_axis(gains, results, axis=1) @ discounts
    ideal = np.sort(gains, axis=1)[:, ::-1][:, :k] @ discounts
    return np.mean(earned[ideal > 0] / ideal[ideal > 0])
    # END SOLUTION


# %%
# Check 7.5 (3 marks): ndcg
@run_check
def check_7_5():
    T = np.array([[3.0, 1, 2, 4], [1, 2, 3, 4]])
    gains = np.array([[2.0, 1, 0, 3], [0, 0, 0, 0]])
    score = (1 + 0 + 2 / 2) / (3 + 2 / np.log2(3) + 1 / 2)
    why = "Query 0 gains 1, 0, 2, but could gain 3, 2, 1. Query 1 is left out."
    expect(ndcg, T, gains, 3, gives=score, why=why)


# BEGIN HIDDEN TESTS
def cases_7_5(marker):
    rng = marker.rng

    def queries(k, useful=(1, 1, 1)):
        gains = rng.integers(1, 5, (3, 6)) * np.array(useful, float)[:, None]
        return rng.random((3, 6)), gains, k

    marker.compare(1, "the whole gallery is ranked", lambda: queries(6))
    marker.compare(1, "only the first k count", lambda: queries(3))
    marker.compare(1, "a query with no gain", lambda: queries(6, (1, 0, 1)))


# END HIDDEN TESTS


# %% [markdown]
# ## 6. Your own batch
#
# `personal_data(STUDENT_ID)` gives rows `U`, classes and positives that nobody else has. Use
# `distances(U, U)` and a margin of 0.2, and find four numbers: the expected loss with `skip=1` and
# `count=3`; the length of its gradient, by `np.linalg.norm`; the expected loss with distance
# weights in 6 dimensions and a floor of 0.5; and the nDCG at $k = 5$ when the even rows search the
# odd rows, with a gain of 1 for the same class and 0 for any other.

# %%
# BEGIN SOLUTION
mine, classes, partners = personal_data(STUDENT_ID)
apart = distances(mine, mine)
by_rank = window_chances(apart, classes, 1, 3)
by_weight = weighted_chances(apart, classes, 6, 0.5)
relevant = 1.0 * (classes[::2, None] == classes[1::2])
found = (
    expected_loss(mine, partners, by_rank, 0.2),
    np.linalg.norm(expected_gradient(mine, partners, by_rank, 0.2)),
    expected_loss(mine, partners, by_weight, 0.2),
    ndcg(apart[::2, 1::2], relevant, 5),
)
print(np.round(found, 4).tolist())
# END SOLUTION

# %% [markdown]
# Type the numbers in, in that order and to four decimals, as in `MY_ANSWER = 0.1234, 0.3, 0.2, 0.7`.

# %%
MY_ANSWER = 0.0942, 0.2411, 0.0629, 0.7391


# %%
# Check 7.6 (4 marks): your own batch
@run_check
def check_7_6():
    return check_form(STUDENT_ID, In, example=[0.1234, 0.3, 0.2, 0.7])


# BEGIN HIDDEN TESTS
def cases_7_6(marker):
    def by_rank(f, U, y, positives):
        return U, positives, f.window_chances(distances(U, U), y, 1, 3), 0.2

    def loss(f, *data):
        return f.expected_loss(*by_rank(f, *data))

    def length(f, *data):
        return np.linalg.norm(f.expected_gradient(*by_rank(f, *data)))

    def weighted_loss(f, U, y, positives):
        P = f.weighted_chances(distances(U, U), y, 6, 0.5)
        return f.expected_loss(U, positives, P, 0.2)

    def score(f, U, y, positives):
        gains = 1.0 * (y[::2, None] == y[1::2])
        return f.ndcg(distances(U[::2], U[1::2]), gains, 5)

    typed = typed_answer(In, 4)
    marker.number(1, "the loss with a window", typed[0], loss)
    marker.number(1, "the length of its gradient", typed[1], length)
    marker.number(1, "the loss with weights", typed[2], weighted_loss)
    marker.number(1, "the nDCG", typed[3], score)


# END HIDDEN TESTS


# %% [markdown]
# ## 7. An experiment
#
# We return to Omniglot. The folded cell centres and blurs each drawing, and reads off 100 pixels.
# It holds out two alphabets, and finds the 24 principal directions of the other six.

# %% tags=["hide-input"]
# @title Prepare the drawings
omniglot = load("omniglot")
ink = omniglot.data.reshape(-1, 28, 28)
ink = ink / ink.sum(axis=(1, 2), keepdims=True)


def blur(profile):
    """Return weights that read 10 pixels across each drawing's ink."""
    places = np.arange(28)
    centre = profile @ places
    spread = np.sqrt(profile @ places**2 - centre**2) + 1
    standard = (places - centre[:, None]) / spread[:, None]
    gaps = standard[:, None] - np.linspace(-1.8, 1.8, 10)[:, None]
    return np.exp(-((gaps / 0.3) ** 2) / 2)


pixels = blur(ink.sum(axis=2)) @ ink @ blur(ink.sum(axis=1)).mT
pixels = np.sqrt(pixels).reshape(-1, 100)
held_out = np.isin(omniglot.alphabet, ["Greek", "Tagalog"])
pixels = unit(pixels - pixels[~held_out].mean(axis=0))
known = pixels[~held_out]
start = np.linalg.eigh(known.T @ known)[1][:, -24:].T  # (24, 100)
drawings = known.reshape(-1, 20, 100)  # character, drawing, pixel
unseen = pixels[held_out]
characters = omniglot.target[held_out]
alphabets = omniglot.alphabet[held_out]

# %% [markdown]
# The next cell trains a linear map from that start, with four miners and three seeds. A batch holds
# eight drawings of each of six characters. With **split labels**, each character is filed under two
# labels, so every query has four false negatives. For nDCG, a result gains 3 for the right
# character, and 1 for another of its alphabet. Before you run the cell, write down which miner you
# expect to suffer most from the split.

# %%
miners = {
    "no mining": lambda T, y: window_chances(T, y, 0, 48),
    "hardest": lambda T, y: window_chances(T, y, 0, 1),
    "skip 4, take 8": lambda T, y: window_chances(T, y, 4, 8),
    "distance-weighted": lambda T, y: weighted_chances(T, y, 24, 0.5),
}
rows = np.arange(48)
truth = rows // 8
labellings = {"true labels": truth, "split labels": rows // 4}
neighbours = rows.reshape(-1, 2)[:, ::-1].ravel()  # 1, 0, 3, 2, ...


def train(miner, labels, rng):
    """Return the map, and the share of its negatives that were false."""
    A, velocity, false = start, 0, []
    for _ in range(100):
        chosen = rng.choice(len(drawings), 6, replace=False)
        X = drawings[chosen][:, rng.permutation(20)[:8]].reshape(48, 100)
        E = X @ A.T
        U = unit(E)
        P = miner(distances(U, U), labels)
        false.append(P[truth[:, None] == truth].sum() / 48)
        G = expected_gradient(U, neighbours, P, 0.2)
        # Back through the scaling, which ignores moves along a row.
        G = G - (G * U).sum(axis=1, keepdims=True) * U
        G = G / np.linalg.norm(E, axis=1, keepdims=True)
        velocity = 0.9 * velocity - 0.3 * G.T @ X
        A = A + velocity
    return A, np.mean(false)


def scores_of(A):
    """Return MAP@R and nDCG on the alphabets that were held out."""
    U = unit(unseen @ A.T)
    query = np.arange(len(U)) % 10 == 0
    gains = 2.0 * (characters[query, None] == characters[~query])
    gains += alphabets[query, None] == alphabets[~query]
    graded = ndcg(distances(U[query], U[~query]), gains, 50)
    return retrieval_scores(U, characters)["map_at_r"], graded


results = {}
for name, labels in labellings.items():
    results[name] = np.zeros((len(miners), 3, 3))  # miner, seed, measure
    for row, miner in enumerate(miners.values()):
        for seed in range(3):
            A, false = train(miner, labels, np.random.default_rng(seed))
            results[name][row, seed] = false, *scores_of(A)

# %% tags=["hide-input"]
# @title Draw the figure
figure, axes = plt.subplots(1, 3, figsize=(7.5, 3), sharey=True)
looks = [(-0.15, "o", "blue"), (0.15, "s", "orange")]
for (name, table), (shift, mark, color) in zip(
    results.items(), looks, strict=True
):
    heights = np.repeat(np.arange(len(miners)) + shift, 3)
    style = {"color": plots.COLORS[color], "alpha": 0.7, "markersize": 5}
    for ax, values in zip(axes, table.reshape(-1, 3).T, strict=True):
        (dots,) = ax.plot(100 * values, heights, mark, **style)
    dots.set_label(name)
for ax, untrained in zip(axes[1:], scores_of(start), strict=True):
    line = ax.axvline(100 * untrained, color="grey", linestyle=":")
line.set_label("untrained")
titles = ["false negatives (%)", "MAP@R (%)", "nDCG at 50 (%)"]
for ax, title in zip(axes, titles, strict=True):
    ax.set(xlabel=title)
axes[0].set_yticks(range(len(miners)), list(miners))
axes[0].invert_yaxis()
figure.legend(loc="outside upper center", ncols=3)
plots.show(figure, "False negatives and two scores, for four miners.")

# %% [markdown]
# ### Question 7.1 (4 marks): Which miner would you trust?
#
# A shop suspects that many products are in its catalogue twice, under two names. In about 150
# words, advise it from the figure, in which each dot is one seed.
#
# *Rubric.* One mark each for: comparing each miner's share of false negatives with their share of
# all negatives; saying what the split costs each miner, with numbers and a reason; saying which
# differences are larger than those between seeds, and whether nDCG agrees; advice, with one reason
# why this experiment may not carry over to the shop.

# %% [markdown]
# **Model answer.** Of a query's 44 negatives, 4 are false, or 9%, and no mining takes just that
# share. Hardest and distance-weighted mining take over 90%, as false negatives are the nearest.
# They then push drawings of one character apart, and lose about 2.5 and 2 points of MAP@R, which
# leaves them no better than untrained. Skipping four takes about 6%, and like no mining loses
# almost nothing. Seeds differ by one or two points, so small gaps mean little, but no mining is
# ahead with both labellings, at about 59 against 56 untrained. The nDCG agrees, less clearly. The
# shop should start without mining, and skip the nearest negatives if it mines. But here every
# character was split, we knew how many to skip, and all miners shared one untuned rate. A linear
# map also leaves many random triplets with a cost, which a good network would not.

# %% [markdown]
# ### Question 7.2 (4 marks): Why random negatives stop teaching
#
# Let the query be fixed, and let a negative be uniform on the unit sphere in $c$ dimensions. Their
# cosine $s$ then has a density proportional to $(1 - s^2)^{(c-3)/2}$. Derive $q(t)$. Show without
# integrating that $s$ has variance $1/c$. With the positive at distance 0.8 and a margin of 0.2, bound
# the chance that the triplet has a cost when $c = 128$. What does a higher `floor` protect against?
#
# *Rubric.* One mark each for: the change of variable; the variance; the bound; the effect of the
# floor on false negatives.

# %% [markdown]
# **Model answer.** On the sphere $s = 1 - t^2/2$, so $1 - s^2 = t^2 (1 - t^2/4)$ and
# $\lvert ds/dt \rvert = t$, which together give $q$. Take the query as the first axis, so that $s$ is
# the negative's first coordinate. The $c$ squared coordinates add up to 1 and have equal means, and
# $s$ has mean 0, so its variance is $1/c$. The triplet has a cost if $t < 1$, that is, if $s > 1/2$.
# By Chebyshev's inequality and symmetry this has a chance of at most
# $\frac{1}{2} \cdot \frac{1/c}{1/4} = 2/c$, or 1 in 64. The weight $1/q$ grows like $t^{2-c}$ as $t$ falls,
# so the nearest negative takes nearly everything, and it is the likeliest to be false. All negatives
# below the floor weigh the same, so a higher floor makes the false ones share with true ones.
