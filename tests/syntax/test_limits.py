"""Rule text past a limit, or made to be slow, is refused under a cap on memory and time."""

import re

PARSE = """
import sys
from pathlib import Path
from tollens import InputError
from tollens.syntax import parse_rules, show
for text in sys.argv[1:]:
    try:
        print(len(show(parse_rules(eval(text))[0].formula)))
    except InputError as error:
        print(str(error).splitlines()[0])
"""
DEEP = "nested more than 100 levels"
CASES = {
    "'(' * 100_000 + 'a' + ')' * 100_000": DEEP,
    "'f(' * 100_000": DEEP,
    "'not ' * 20_000 + 'a'": DEEP,
    "'a -> ' * 20_000 + 'a'": DEEP,
    "'a\\n' * 10_000_001": "over 20 MB",
    "Path('sparse.rules')": "sparse.rules: there is over 20 MB",
    "'‘' * 1_000_000 + '#'": "never closed",
    "'[' + '„' * 1_000_000": "never closed",
    "'forall ' + ','.join(f'x{i}' for i in range(60_000)) + ',x1: a'": "binds 'x1' twice",
    "'(' * 100 + 'a' + ')' * 100": "^1$",
    "'not ' * 100 + 'a'": "^401$",
}


def test_hostile_text_is_refused_and_what_is_inside_the_limits_is_read(capped, tmp_path):
    with (tmp_path / "sparse.rules").open("wb") as file:
        file.truncate(3 << 30)
    result = capped("-c", PARSE, *CASES, cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    for line, (text, pattern) in zip(result.stdout.splitlines(), CASES.items(), strict=True):
        assert re.search(pattern, line), (text, line)
