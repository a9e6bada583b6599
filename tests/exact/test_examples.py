"""The examples, run small."""

from examples import grid_paths, sushi


def test_the_grid_has_as_many_simple_paths_as_the_authors_constraint():
    assert len({path.tobytes() for path in grid_paths.simple_paths()}) == 14_248


def test_grid_paths(data, tmp_path):
    options = ["--data", data / "grid_paths", "--epochs", 2, "--picture", tmp_path / "grid.png"]
    results = grid_paths.main(list(map(str, options)))
    assert results["Removed edges given"] > (0.85, 1)
    assert results["Simple paths"][1] == 1 > results["No rules"][1]


def test_sushi(data):
    exact, valid = sushi.main(["--data", str(data / "sushi"), "--steps", "30"])["Rankings"]
    assert exact > 0.15
    assert valid == 1
