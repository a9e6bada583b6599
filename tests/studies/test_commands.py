import json
import re
import sys

import pandas as pd
import pytest

from tollens import cli
from tollens.report import Plot
from tollens.studies import pages, reproduce, study
from tollens.studies.paper import phase, table1, table3
from tollens.studies.paper.experiment import Request
from tollens.studies.protocols import HoldOut


@pytest.fixture
def command(monkeypatch, capsys):
    """Runs `tollens` in this process, and returns its exit code, stdout and stderr."""
    monkeypatch.delenv("TOLLENS_DATA", raising=False)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["tollens", *map(str, arguments), "--workers", "1"])
        with pytest.raises(SystemExit) as stop:
            cli.main()
        return stop.value.code, *capsys.readouterr()

    return run


@pytest.fixture
def plots(monkeypatch):
    """The plots of the pages that are written, which are not drawn."""
    found = []
    monkeypatch.setattr(
        pages,
        "write_page",
        lambda _, __, blocks, figures: found.extend(b for b in blocks if isinstance(b, Plot)),
    )
    return found


def test_study_writes_results_a_report_and_figures(command, folder, tmp_path):
    (folder / "broken.cnf").write_text("p cnf 1 1\n?\n")
    learners = ["--learner", "mlp", "--layers", "8,4", "--learner", "sklearn.naive_bayes:BernoulliNB"]
    code, out, err = command("study", folder, *learners, "-o", tmp_path / "run")
    results = pd.read_csv(tmp_path / "run/results.csv")
    assert (code, len(results)) == (0, 14)
    assert f"{100 * results[results.learner == 'mlp'].accuracy.mean():.2f}" in out
    assert "broken.cnf, line 2" in err
    page = (tmp_path / "run/report.html").read_text()
    assert all(text in page for text in ("Near misses rejected", "broken.cnf", "hidden_layer_sizes=[8, 4]"))
    assert page.count("<img") == 4
    assert len(list((tmp_path / "run/figures").iterdir())) == 8


def test_json_has_the_summary(command, folder):
    _, out, _ = command(
        "study", folder / "f1.cnf", "--learner", "valiant", "-k", 2, "--hold-out", 0.2, "--json"
    )
    (summary,) = json.loads(out, parse_constant=pytest.fail)["summary"]
    assert (summary["family"], summary["scored"]) == ("family", 1)
    assert 0.5 < summary["accuracy"] < 1


def test_a_curve_is_plotted_beside_the_pac_bound(command, folder, tmp_path, plots):
    curve = ["--curve", "20,200", "--repeats", 2, "--iid"]
    assert command("study", folder, "--learner", "valiant", *curve, "-o", tmp_path / "run")[0] == 0
    ours, bound = plots[0].series
    assert (ours.x, bound.label) == ([20, 200], "PAC bound")
    assert ours.low[0] < ours.y[0] < ours.high[0] < ours.low[1]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--folds", 3, "--hold-out", 0.2], "--folds does not go with --hold-out"),
        (["--iid"], "it is for --curve"),
        (["--neurons", "--layers", 3], "--layers does not go"),
        (["--layers", "a"], "whole numbers"),
        (["--folds", 1], "2 folds or more"),
        (["--hold-out", 25], "between 0 and 1"),
        (["--timeout", 0], "positive number"),
    ],
)
def test_a_bad_option_is_named(command, folder, options, cause):
    code, _, err = command("study", folder, *options)
    assert code == 2
    assert cause in err


def test_a_lone_malformed_file_is_bad_input(command, tmp_path):
    (tmp_path / "f.cnf").write_text("p cnf 1 1\n?\n")
    code, out, err = command("study", tmp_path / "f.cnf")
    assert (code, out, err.count("\n")) == (2, "", 1)
    assert "f.cnf, line 2" in err


def test_table3_sets_our_figures_beside_the_papers(command, tmp_path, plots):
    code, out, _ = command("reproduce", "table3", "-n", 1, "-o", tmp_path)
    valiant = pd.read_csv(tmp_path / "results.csv").query("learner == 'valiant'")
    assert (code, valiant.clauses.tolist()) == (0, list(table3.CLAUSES))
    assert re.search(r"Valiant accuracy.*\n.*paper.*0\.62.*0\.95", out)
    assert plots[0].series[0].y == pytest.approx(100 * valiant.accuracy)


def test_phase_gives_both_figures_for_both_activations(monkeypatch, tmp_path, plots):
    monkeypatch.setattr(
        phase, "CELLS", {name: cell for name, cell in phase.CELLS.items() if cell[0] in (10, 50)}
    )
    findings = reproduce("phase", formulas=1, output=tmp_path, workers=1)
    results = pd.read_csv(tmp_path / "results.csv").query("learner == 'relu' and variables == 50")
    assert results.clauses.tolist() == list(range(193, 244, 5))
    by_name = {plot.name: plot for plot in plots}
    assert len(by_name) == 12
    assert by_name["learned-relu"].series[4].y == (100 * results.perfect).tolist()
    assert by_name["learned-relu-grouped"].series[0].y[4] == pytest.approx(100 * results.perfect[:5].mean())
    assert "bands of equal positives" in str(findings)


def test_table1_has_21_rows_and_generates_what_it_lacks(monkeypatch):
    subjects = list(table1.plan(Request(None, False, 20, 0, None)).subjects.make())
    assert (len({subject.family for subject in subjects}), len(subjects)) == (21, 401)
    monkeypatch.setattr(table1, "FAMILIES", [table1.FAMILIES[0], table1.FAMILIES[-3]])
    text = str(reproduce("table1", formulas=1, workers=1))
    assert re.search(r"flat30-60 +1/1 .*99\.92.*\nclique50 +1/1", text)
    assert "formulas are generated" in text


def test_table4_asks_for_its_files(command, tmp_path):
    assert "--data" in command("reproduce", "table4")[2]
    assert "no cnf/unigen/s1238a_3_2" in command("reproduce", "table4", "--data", tmp_path)[2]


def test_table4_has_the_mlp_above_the_tree(data):
    mlp, tree = reproduce("table4", data=data, formulas=1).summary
    assert mlp["accuracy"] > 0.995 > tree["accuracy"] > 0.95


@pytest.mark.parametrize(("clauses", "expected"), [(400, 0.812), (450, 0.942)])
def test_valiant_matches_the_paper_on_the_authors_datasets(data, clauses, expected):
    results = study(
        data / f"cnf/table3_datasets/v100c{clauses}.npz", "valiant", protocol=HoldOut(), workers=1
    )
    assert results.accuracy.mean() == pytest.approx(expected, abs=0.01)
