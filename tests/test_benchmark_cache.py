"""Saved folds: a run resumes from them, and never reads one that other code computed."""

import importlib
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC

import eaml
from eaml import benchmark
from eaml.datasets import load

X, y = (part[:80] for part in load("iris", return_X_y=True))
ACCURACY_OF_LABEL = [50 / 80, 30 / 80]

HELPER = "OFFSET = 0\ndef label():\n    return 0 + OFFSET\n"
METHOD = """
import my_helper
from sklearn.base import BaseEstimator, ClassifierMixin

class Mine(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        return self

    def predict(self, X):
        return [0 + my_helper.label()] * len(X)
"""


def run(methods, data=(X, y), **options):
    defaults = {"n_repeats": 1, "n_folds": 2, "progress": False, "cache": "cache"}
    return benchmark.run({"data": data}, methods, **(defaults | options))


def saved():
    """Tell each saved fold from one that was written again."""
    return {(path.name, path.stat().st_mtime_ns) for path in Path("cache").glob("*.json")}


def predicted_label(**options):
    rows = run({"mine": importlib.import_module("my_method").Mine()}, **options)
    return ACCURACY_OF_LABEL.index(rows["accuracy"].mean())


def edit(file):
    Path(file).write_text(Path(file).read_text().replace("0 + ", "1 + 0 * "))


@pytest.fixture(autouse=True)
def restart(tmp_path, monkeypatch):
    """Work in a folder with two modules. The fixture's value simulates a restart of Python."""

    def restart():
        for name in ("my_method", "my_helper"):
            sys.modules.pop(name, None)
        importlib.invalidate_caches()
        started = time.time()
        monkeypatch.setattr("psutil.Process.create_time", lambda process: started)
        time.sleep(0.02)  # files are stamped by a coarser clock

    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    Path("my_helper.py").write_text(HELPER)
    Path("my_method.py").write_text(METHOD)
    restart()
    yield restart
    restart()


def test_a_failure_is_recorded_and_tried_again():
    with pytest.warns(UserWarning, match="2 of 4 folds failed.*broken on data"):
        rows = run({"broken": SVC(C=-1), "sound": SVC()}).set_index("method")
    assert rows.loc["broken", "accuracy"].isna().all()
    assert rows.loc["broken", "error"].str.contains("'C' parameter").all()
    assert rows.loc["sound", "error"].isna().all()
    assert len(saved()) == 2


def interrupt(model, X, y):
    if Path("stop").exists() and len(saved()) == 3:
        raise KeyboardInterrupt
    return {}


def test_an_interrupted_run_keeps_its_finished_folds():
    Path("stop").touch()
    with pytest.raises(KeyboardInterrupt):
        run(["euclidean"], n_folds=5, measure=interrupt)
    before = saved()
    Path("stop").unlink()
    rows = run(["euclidean"], n_folds=5, measure=interrupt)
    assert len(before) == 3 and before < saved()
    expected = run(["euclidean"], n_folds=5, cache=None)
    pd.testing.assert_frame_equal(*(r.drop(columns="fit_seconds") for r in (rows, expected)))


def test_a_damaged_file_is_computed_again():
    first = run(["euclidean"])
    next(Path("cache").iterdir()).write_text('{"accur')
    assert run(["euclidean"])["accuracy"].equals(first["accuracy"])


@pytest.mark.parametrize(
    "change",
    [
        {"methods": {"m": SVC(C=2)}},
        {"data": (X + 1e-9 * np.eye(80, 4), y)},
        {"data": (X, 3 * y)},
        {"data": benchmark.Dataset(X, y, FunctionTransformer(np.log))},
        {"seed": 1},
        {"noise": [0.1]},
        {"measure": interrupt},
    ],
)
def test_no_saved_fold_survives_a_change_of_arguments(change):
    same = {"methods": {"m": SVC()}}
    run(**same)
    before = saved()
    run(**same)
    assert saved() == before
    run(**(same | change))
    assert len(saved() - before) == 2


def test_no_saved_fold_survives_a_change_of_settings_or_libraries(monkeypatch):
    run(["svm"])
    with config_context(transform_output="pandas"):
        run(["svm"])
    assert len(saved()) == 4
    monkeypatch.setattr(np, "__version__", "99")
    run(["svm"])
    assert len(saved()) == 6
    Path("rival-1.dist-info").mkdir()
    for version, count in ((1, 8), (2, 10)):
        Path("rival-1.dist-info/METADATA").write_text(f"Name: rival\nVersion: {version}\n")
        importlib.invalidate_caches()
        run(["svm"])
        assert len(saved()) == count


@pytest.mark.parametrize("file", ["my_method.py", "my_helper.py"])
def test_an_edit_discards_the_methods_folds_and_no_others(restart, file):
    assert predicted_label() == 0
    run(["euclidean"])
    before = saved()
    restart()
    assert predicted_label() == 0 and saved() == before
    edit(file)
    restart()
    assert predicted_label() == 1
    run(["euclidean"])
    assert before < saved() and len(saved()) == 6


@pytest.mark.parametrize("file", ["my_method.py", "my_helper.py"])
def test_old_code_in_memory_is_not_saved_under_its_edited_file(restart, file):
    importlib.import_module("my_method")
    edit(file)
    os.utime(file, (0, 0) if os.name == "posix" else None)  # as when an older copy is put back
    with pytest.warns(UserWarning, match=f"'mine' are not saved.*{file[:-3]}.*Restart"):
        assert predicted_label() == 0
    restart()
    assert predicted_label() == 1


def test_a_helper_that_is_first_imported_during_a_fold_is_not_missed(restart):
    lazy = METHOD.replace("import my_helper", "")
    Path("my_method.py").write_text(lazy.replace("return [", "import my_helper; return ["))
    restart()
    with pytest.warns(UserWarning, match="my_helper.*first imported"):
        assert predicted_label() == 0
    edit("my_helper.py")
    restart()
    importlib.import_module("my_helper")
    assert predicted_label() == 1 and len(saved()) == 2


def test_a_modules_variable_may_be_set_between_runs():
    assert predicted_label() == 0
    sys.modules["my_helper"].OFFSET = 1
    assert predicted_label() == 1


@pytest.mark.parametrize("module", ["__main__", "by_exec", "my_helper"])
def test_a_class_that_no_file_defines_is_not_saved(monkeypatch, module):
    namespace = {"__name__": module}
    exec(METHOD, namespace)
    monkeypatch.setattr("__main__.Mine", namespace["Mine"], raising=False)  # as in a notebook
    with pytest.warns(UserWarning, match="'mine' are not saved.*in a module") as caught:
        rows = run({"mine": namespace["Mine"](), "svm": "svm"})
    assert rows["error"].isna().all() and len(saved()) == 2 and len(caught) == 1


def scaled_by(factor):
    def scale(X):
        return factor * X

    return scale


@pytest.mark.parametrize("function", [lambda X: X, scaled_by(2)])
def test_lambdas_and_closures_are_not_saved(function):
    step = FunctionTransformer(function)
    with pytest.warns(UserWarning, match="not saved"):
        run({"mine": make_pipeline(step, SVC())})
    with pytest.warns(UserWarning, match="not saved"):
        run(["svm"], benchmark.Dataset(X, y, step))
    assert not saved()


SCRIPT = """
import importlib, os, sys
from eaml import benchmark
import my_helper, my_method

def run(method, **options):
    rows = benchmark.run("iris", {"m": method}, n_repeats=1, cache="cache", **options)
    print(rows["label"].max() if "label" in rows else "")
"""
MEASURE = """
import os
def measure(model, X, y):
    if os.path.exists("die") and len(os.listdir("cache")) == 3:
        os._exit(9)  # no clean-up of any kind
    return {"label": label()}
"""


def python(code):
    time.sleep(1.1)  # Linux can date a process up to a second early
    return subprocess.run([sys.executable, "-c", SCRIPT + code], capture_output=True, text=True)


@pytest.mark.slow
def test_a_killed_run_resumes_in_a_new_process():
    Path("my_helper.py").write_text(HELPER + MEASURE)
    code = "run('euclidean', measure=my_helper.measure)"
    Path("die").touch()
    assert python(code).returncode == 9
    before = saved()
    Path("die").unlink()
    assert "2/2" in python(code).stderr  # the progress bar
    assert len(before) == 3 and len(saved() - before) == 2


@pytest.mark.slow
def test_workers_that_still_hold_old_code_save_nothing():
    Path("my_helper.py").write_text(HELPER + MEASURE)
    code = "run('euclidean', measure=my_helper.measure, n_jobs=2)\n"
    change = "open('my_helper.py', 'a').write('label = lambda: 1'); importlib.reload(my_helper)\n"
    first = python(code + change + code)
    assert len(saved()) == 5 and "not saved" in first.stderr
    assert python(code).stdout.split() == ["1"] and len(saved()) == 10


@pytest.mark.slow
def test_workers_with_another_version_of_a_library_save_nothing():
    result = python("import numpy; numpy.__version__ = '99'; run('svm', n_jobs=2)")
    assert result.returncode == 0 and not saved()
    assert "['numpy']" in result.stderr and "differs on a worker" in result.stderr


@pytest.mark.slow
def test_an_edit_to_any_file_of_eaml_discards_the_folds():
    shutil.copytree(Path(eaml.__file__).parent, "eaml")  # the working folder is searched first
    python("run('svm')")
    python("import eaml.theory; run('svm')")
    assert len(saved()) == 5
    with open("eaml/theory/__init__.py", "a") as file:
        file.write("# edited\n")
    python("run('svm')")
    assert len(saved()) == 10
