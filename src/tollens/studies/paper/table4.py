"""Table 4: the MLP against a decision tree, on UniGen's benchmark formulas."""

from tollens.core.estimates import Estimate
from tollens.report import Block, Plot, Table, Text
from tollens.studies import display
from tollens.studies.estimators import learners_of
from tollens.studies.pages import NEAR_MISSES
from tollens.studies.paper.experiment import Plan, Request, interleaved
from tollens.studies.protocols import KFold
from tollens.studies.store import Store
from tollens.studies.subjects import Subject
from tollens.studies.summaries import grouped
from tollens.studies.work import Design

# The tree's accuracy in the paper, where the MLP's is always 100. Smallest first.
PAPER = {
    "s1238a_3_2": 97.12,
    "s1196a_3_2": 98.11,
    "s832a_15_7": 98.21,
    "blasted_case_1_b12_2": 98.21,
    "blasted_squaring16": 98.01,
    "blasted_squaring7": 98.41,
    "LoginService2.sk_23_36": 98.01,
    "sort.sk_8_52": 97.52,
    "20.sk_1_51": 97.61,
    "enqueueSeqSK.sk_10_42": 97.51,
    "karatsuba.sk_7_41": 98.31,
}


def plan(request: Request) -> Plan:
    names = list(PAPER)[: request.size(quick=4, full=len(PAPER))]
    paths = {name: request.find(f"unigen/{name}.cnf*") for name in names}
    subjects = interleaved([[Subject(path.name, name, path)] for name, path in paths.items()])
    sampling = request.sampling(heuristic_fallback=True)
    design = Design(learners_of(["mlp", "tree"]), KFold(), sampling, request.seed)
    return Plan("table4", "Table 4: the MLP against a decision tree", subjects, design, _compare)


def _compare(store: Store) -> list[Block]:
    groups = grouped(store.rows(), lambda row: (row["family"], row["learner"]))
    failed = {row["family"]: row["status"] for row in store.rows() if row["sampler"] is None}
    names = [name for name in PAPER if groups[name, "mlp"].total]
    rows = []
    for name in names:
        mlp, tree = ({c: cell(groups[name, n]) for c, cell in display.CELLS.items()} for n in ("mlp", "tree"))
        accuracies = [mlp["Accuracy %"], "100.00", tree["Accuracy %"], f"{PAPER[name]:.2f}"]
        shortcuts = [
            cells[column] for cells in (mlp, tree) for column in ("Recall %", "Near misses rejected %")
        ]
        rows.append([name, mlp["Variables"], *accuracies, *shortcuts, failed.get(name) or mlp["Sampler"]])
    header = ["Formula", "Variables", "MLP %", "Paper", "Tree %", "Paper"]
    header += [f"{learner} {what} %" for learner in ("MLP", "Tree") for what in ("recall", "near misses")]
    series = [
        *(
            display.series(n, {name: groups[name, n]["accuracy"].estimate for name in names})
            for n in ("mlp", "tree")
        ),
        display.series("tree, paper", {name: Estimate(PAPER[name]) for name in names}, scale=1),
    ]
    note = [Text(f"These are {len(names)} of the {len(PAPER)} formulas; --full runs all.")]
    return [
        Table([*header, "Sampler"], rows, NEAR_MISSES),
        *(note if len(names) < len(PAPER) else []),
        Plot("Accuracy", series, y_label="% of held-out rows", name="accuracy"),
    ]
