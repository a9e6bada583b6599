import pytest

from tollens.boolean import random_cnf


@pytest.fixture
def folder(tmp_path):
    """Six small formulas, each with hundreds of models or more."""
    for number in range(1, 7):
        random_cnf(20, 40, seed=number).write(tmp_path / "family" / f"f{number}.cnf")
    return tmp_path / "family"
