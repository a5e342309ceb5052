import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_allclose

from eaml import plots


@pytest.fixture
def displayed(monkeypatch):
    outputs = []
    monkeypatch.setattr("eaml.plots.output.display", lambda data, **_: outputs.append(data))
    return outputs


def line(slope):
    figure, ax = plt.subplots(figsize=(1, 1))
    ax.plot([0, 1], [0, slope])
    return figure


def test_an_ellipse_is_the_unit_ball_of_its_matrix():
    figure, ax = plt.subplots()
    M, centre = np.array([[3.0, 1.0], [1.0, 0.5]]), np.array([2.0, -1.0])
    plots.ellipses(ax, centre, M, radius=2)
    angles = np.linspace(0, 6, 9)
    rim = ax.patches[0].get_patch_transform().transform(np.c_[np.cos(angles), np.sin(angles)])
    assert_allclose(np.einsum("ij,jk,ik->i", rim - centre, M, rim - centre), 4)
    plt.close(figure)


def test_a_slider_holds_every_frame_and_a_still_and_keeps_text_as_text(displayed):
    plots.slider(line, [1, -1, 0], '<b>"$x" = {}', "A <line>", start=1)
    (output,) = displayed
    assert output["text/html"].count("data:image/webp") == 3
    assert output["text/html"].count("display:block") == 1
    assert "&lt;b&gt;&quot;$x&quot; = -1</output>" in output["text/html"]
    assert "<line>" not in output["text/html"]
    assert output["image/png"].startswith("iVBOR")


def test_a_name_with_dollars_is_not_read_as_mathematics():
    figure, ax = plt.subplots()
    plots.scatter_classes(ax, np.eye(2), [0, 1], names=[r"$\nonsense$", "_other"])
    legend = ax.legend()
    figure.canvas.draw()
    assert len(legend.get_texts()) == 2
    plt.close(figure)


@pytest.mark.parametrize("names", [["one", "two"], ["zero", "one", "two"]])
def test_names_go_to_their_classes_when_the_numbers_start_at_one(names):
    ax = plt.Figure().subplots()
    plots.scatter_classes(ax, [[0, 0], [1, 1]], [1, 2], names)
    assert ax.get_legend_handles_labels()[1] == ["one", "two"]


def two_panels():
    figure, axes = plt.subplots(1, 2, figsize=(7.5, 3), sharey=True, layout="constrained")
    axes[0].set(ylabel="accuracy", title="A title that is a good deal too long for one narrow line")
    for name in ("first method", "second method", "third method", "fourth method"):
        axes[1].plot([0, 1], label=name)
    figure.legend(loc="outside upper center", ncols=4, fontsize=6)
    return figure, axes


def test_stacked_panels_get_their_labels_back_and_nothing_leaves_the_figure():
    figure, (first, second) = two_panels()
    plots.stack(figure)
    figure.draw_without_rendering()
    assert second.bbox.y1 < first.bbox.y0
    assert second.get_ylabel() == "accuracy" and second.get_yticklabels()
    drawn = figure.get_tightbbox()
    assert drawn.x0 >= 0 and drawn.x1 <= figure.get_figwidth() == 3.5
    plt.close(figure)


def test_stack_keeps_the_chosen_panels_in_order_and_moves_a_crowded_legend_below():
    figure = plt.Figure(figsize=(7.5, 3))
    dropped, second, first = figure.subplots(1, 3, sharey=True)
    dropped.set_ylabel("accuracy")
    second.plot([0, 1], label="a method")
    second.legend(loc="center left", bbox_to_anchor=(1, 0.5))
    plots.stack(figure, columns=2, order=[2, 1])
    figure.draw_without_rendering()
    assert dropped not in figure.axes and first.bbox.x1 < second.bbox.x0
    assert (first.get_ylabel(), second.get_ylabel()) == ("accuracy", "")
    assert second.get_legend().get_window_extent().y1 < second.bbox.y0


def test_a_narrow_variant_is_drawn_only_on_request_and_a_phone_can_read_it(monkeypatch):
    notes = []
    monkeypatch.setattr(
        "eaml.plots.output.display", lambda _, metadata, raw: notes.append(metadata)
    )
    plots.show(two_panels()[0], "Two panels")
    monkeypatch.setenv("EAML_NARROW_FIGURES", "1")
    plots.show(two_panels()[0], "Two panels")
    assert notes[0]["eaml"] == {"lettering": pytest.approx(6 / 72 / 7.5, abs=1e-4), "narrow": []}
    assert notes[1]["eaml"]["narrow"][0]["lettering"] * 340 > 10


def test_a_failed_claim_is_a_note_to_a_reader_and_an_error_in_the_tests(monkeypatch, capsys):
    plots.claim(True, "pigs walk")
    with pytest.raises(AssertionError, match="not true here that pigs fly"):
        plots.claim(False, "pigs fly")
    monkeypatch.delenv("EAML_STRICT_CLAIMS")
    plots.claim(False, "pigs fly")
    assert capsys.readouterr().err.count("pigs") == 1
