from pathlib import Path
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tollens import InputError
from tollens.syntax import Rule, parse_formula, parse_rule, parse_rules, show, show_rule, tree

DESIGN = """
    # One rule a line.
    forall x: zero(x) -> one(next(x))
    [stripes, weight=2] forall x in Animals: ungulate(x) and white(x)   # a comment

        and black_stripes(x) -> zebra(x)
    [soft] forall p, q where cites(p, q): ml(p) -> ml(q)
    forall x: exactly 1 (cat(x), dog(x), bird(x))
    [logic=exact] forall (x, y, s) in Sums: exists a, b in Digits where a + b = s: digit(x, a) and digit(y, b)
    milk and not eggs -> type = "mammal"
    `Claim amount` > `Policy limit` or legs > 4 -> review
    region in ("North", "#East") or report is missing -> not fast_track
"""


def test_a_rules_file_gives_options_lines_and_text():
    rules = parse_rules(DESIGN)
    assert [rule.line for rule in rules] == [3, 4, 7, 8, 9, 10, 11, 12]
    assert (rules[1].name, rules[1].weight, rules[2].soft, rules[4].logic) == ("stripes", 2, True, "exact")
    assert rules[1].text == "forall x in Animals: ungulate(x) and white(x) and black_stripes(x) -> zebra(x)"
    assert rules[-1].text == show(rules[-1].formula)
    assert parse_rules("\n".join(map(show_rule, rules))) == rules


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    path = tmp_path / "a.rules"
    path.write_bytes(DESIGN.replace("\n", "\r\n").encode("utf-8-sig"))
    assert parse_rules(path) == parse_rules(DESIGN)


@pytest.mark.parametrize(
    ("text", "same"),
    [
        ("not a and b or c xor d -> e -> f <-> g", "(((((not a) and b) or c) xor d) -> (e -> f)) <-> g"),
        ("a and forall x: p(x) or q(x) <-> b", "a and (forall x: ((p(x) or q(x)) <-> b))"),
        ("not exists x: p(x) and q(x)", "not (exists x: (p(x) and q(x)))"),
        ("~a & !b | c => d <=> e", "not a and not b or c -> d <-> e"),
        ("∀x: ∃y: ¬a ∧ b ∨ c → d ⇒ e ↔ f", "forall x: exists y: not a and b or c -> d -> e <-> f"),
        ("FORALL x IN D WHERE g(x): NOT a IMPLIES b Iff c", "forall x in D where g(x): not a -> b <-> c"),
        ("exist 2 y: f(x, y)", "atleast 2 y: f(x, y)"),
        ("At Most 1 (a, b)", "atmost 1 (a, b)"),
        ("forall x: exists y: f(x, y) [x in A] [y in B]", "forall x in A: exists y in B: f(x, y)"),
        ("exists a, b in D, c in E: p(a)", "exists a in D, b in D, c in E: p(a)"),
        ("a + b * -2 - c == (d) % 3", "(a + (b * -2)) - c = d % 3"),
        ("1 < a <= 3", "1 < a and a <= 3"),
        ("a not in (1, 2) or a is not missing", "not a in (1, 2) or not a is missing"),
        ("a = “b c” or a = 'd'", 'a = "b c" or a = "d"'),
        ("android or notable or inner", "`android` or `notable` or `inner`"),
        ("cafe\u0301 or in\u0303igo", "café or iñigo"),
        ("a –> b ⟶ c <—> d > −1 – e", "a -> b -> c <-> d > -1 - e"),
        ("a\u00a0and\u200b b = ”c”", 'a and b = "c"'),
        ("day > 2024-01-31", 'day > "2024-01-31"'),
        ("a < 7200/60/60 + 90/60/24", "a < ((7200 / 60) / 60) + ((90 / 60) / 24)"),
        ("a = 2024 - 01 - 31 + 1/2", "a = ((2024 - 1) - 31) + (1 / 2)"),
        ("exists 2_y: p(_y)", "atleast 2 _y: p(_y)"),
    ],
)
def test_precedence_and_other_spellings(text, same):
    assert parse_formula(text) == parse_formula(same)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a\nforall x p(x)", "line 2: unexpected 'p'; expected ':'"),
        ("a and\n   (b or c", r"line 2: the rule ends too early; expected '\)'"),
        ("a ->", "ends too early; expected a name"),
        ("a $ b", r"unexpected '\$'"),
        ("a and and b", "unexpected 'and'"),
        ('a = "b', "quote is never closed"),
        ("Claim amount > 3", "backticks"),
        ("a -> b\n  c -> d", "line 2: .* indented line continues"),
        ("\n[wieght=2] a", "line 2: unknown option 'wieght'; did you mean 'weight'"),
        ("[weight=heavy] a", "a weight is a number"),
        ("[one, two] a", "two of the option 'name'"),
        ("[n] a\n[n] b", "line 2: .* line 1 has the same name"),
        ("a -> b [soft]", "go before the rule"),
        ("a + 1 -> b", "a \\+ 1 is a value"),
        ("p(a and b)", "is a formula, where a value"),
        ("forall x, x: p(x)", "binds 'x' twice"),
        ("atleast 1.5 (a, b)", "whole number"),
        ("day > 01/02/2024", "write the date 01/02/2024 as YYYY-MM-DD"),
        ("day > 2024-1-2", "as YYYY-MM-DD"),
        ("size > 1,5 -> b", "decimal point and no commas"),
        ("Rules:\na", "line 1: .* starts with #"),
        ("// mine\na", "line 1: .* starts with #"),
        ("a -> b;", "needs no mark"),
        ("labels.rules", r"pass Path\('labels.rules'\)"),
        ("(" * 100_000 + "a" + ")" * 100_000, "nested more than 100"),
        ("not " * 5_000 + "a", "nested more than 100"),
        ("a = " + "9" * 5_000, "too large"),
    ],
    ids=lambda value: value[:24],
)
def test_mistakes_are_located_and_explained(text, message):
    with pytest.raises(InputError, match=message):
        parse_rules(text)


def test_errors_name_the_file(tmp_path):
    with pytest.raises(InputError, match=r"nowhere\.rules: cannot read"):
        parse_rules(Path("nowhere.rules"))
    (tmp_path / "b.rules").write_text("\n")
    with pytest.raises(InputError, match=r"b\.rules: the file is empty"):
        parse_rules(tmp_path / "b.rules")
    (tmp_path / "b.rules").write_text("a\n\nb c\n")
    with pytest.raises(InputError, match=r"b\.rules, line 3"):
        parse_rules(tmp_path / "b.rules")


def tuples(parts, low, high):
    return st.lists(parts, min_size=low, max_size=high).map(tuple)


names = st.sampled_from(
    ["a", "b2", "é", "not", "In", "two words", "tick`", "soft", "missing", "at", "_1", "is"]
)
values = st.integers(-5, 5) | st.sampled_from([0.5, -1e-9, True, "", 'say "#"', "_0"])
terms = st.recursive(
    st.builds(tree.Name, names) | st.builds(tree.Value, values),
    lambda term: (
        st.builds(tree.Apply, names, tuples(term, 1, 2))
        | st.builds(tree.Arithmetic, st.sampled_from("+-*/%"), tuples(term, 2, 2))
    ),
    max_leaves=3,
)
binders = st.sampled_from(
    [(tree.Binder(("x",)),), (tree.Binder(("x", "y"), "R", True), tree.Binder(("z",), "D"))]
)
formulas = st.recursive(
    st.builds(tree.Truth, st.booleans())
    | st.builds(tree.Atom, names, tuples(terms, 0, 2))
    | st.builds(tree.Compare, st.sampled_from(["=", "!=", "<", ">="]), tuples(terms, 2, 2))
    | st.builds(tree.Member, tuples(terms, 2, 3))
    | st.builds(tree.Missing, tuples(terms, 1, 1)),
    lambda part: st.one_of(
        st.builds(tree.Not, tuples(part, 1, 1)),
        *(st.builds(kind, tuples(part, 2, 3)) for kind in (tree.And, tree.Or, tree.Xor)),
        *(st.builds(kind, tuples(part, 2, 2)) for kind in (tree.Implies, tree.Iff)),
        st.builds(tree.Count, st.just("atmost"), st.integers(0, 3), tuples(part, 1, 3)),
        st.builds(tree.Quantified, st.just("forall"), st.none(), binders, tuples(part, 2, 2)),
        st.builds(tree.Quantified, st.just("exactly"), st.just(2), binders, tuples(part, 2, 2)),
    ),
    max_leaves=6,
)


@settings(max_examples=200)
@given(formulas, st.none() | names, st.sampled_from([1.0, 1e-7]), st.booleans())
def test_printed_rules_parse_back(formula, name, weight, soft):
    rule = Rule(formula, name, weight, soft)
    assert parse_rule(show_rule(rule)) == parse_rule(show_rule(rule) + "\u00a0") == rule


WORDS = 'a b ( ) ( ) , : [ ] = - + 1 0.5 not and or -> forall exists exactly in is where ` " # \n \t é \x00'


SOUND = [
    "[ n , weight = 2 ] forall x , ( p , q ) in B where r ( x ) : exists 2 y : f ( - y ) [ y in C ]",
    'exactly 1 ( a , not c ) <-> a in ( "x" , 2 ) \n\t or b is not missing and 1 < c <= 3',
]
NOISE = [*WORDS.split(" "), "_0", "_y", "1e5", "2024-01-01", "“", "’", "at", "least", "`at`", "\u0301", "\r"]


def test_damaged_rules_parse_or_raise_our_error():
    coins = Random(0)
    for _ in range(4000):
        words = coins.choice(SOUND).split(" ")
        for at in coins.sample(range(len(words)), coins.randint(1, 2)):
            words[at : at + coins.randrange(3)] = coins.choices(NOISE, k=coins.randrange(3))
        check_any_text("".join(word + " " * (coins.random() < 0.9) for word in words))


@settings(max_examples=300)
@given(st.lists(st.sampled_from(WORDS.split(" ")), max_size=10).map(" ".join) | st.text(max_size=10))
def test_any_text_parses_or_raises_our_error(text):
    check_any_text(text)


def check_any_text(text):
    try:
        rules = parse_rules(text)
    except InputError as error:
        assert error.line is not None
    else:
        # A no-break space keeps a rule from the recipes, so this compares them with the parser.
        assert all(parse_formula(rule.text + "\u00a0") == rule.formula for rule in rules)
