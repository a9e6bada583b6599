"""`count`, `sample` and `generate`."""

import json
import sys
from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from tollens.core.errors import InputError

if TYPE_CHECKING:
    from tollens.boolean import Cnf

app = typer.Typer()
generate = typer.Typer(help="Write formulas of a family as DIMACS files.", no_args_is_help=True)
app.add_typer(generate, name="generate")


class Sampler(StrEnum):
    auto = "auto"
    list = "list"
    compile = "compile"
    reject = "reject"
    unigen = "unigen"
    heuristic = "heuristic"


File = Annotated[
    str,
    Argument(
        metavar="FORMULA", help="A DIMACS file (also gz, xz, bz2), a .rules file, or - for standard input."
    ),
]
AllVariables = Annotated[
    bool, Option("--all-variables", help="Ignore the file's 'c ind' or 'c p show' lines.")
]
Weighted = Annotated[
    bool | None, Option("--weighted/--ignore-weights", help="What to do with the file's literal weights.")
]
Timeout = Annotated[float, Option(help="Stop after this many seconds, with exit code 3.")]
Memory = Annotated[float, Option(help="The memory limit, in GB.")]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
Seed = Annotated[int | None, Option(min=0, help="The same seed gives the same output.", show_default="fresh")]
Folder = Annotated[
    Path | None, Option("-o", "--output", help="The folder to write to.", show_default="standard output")
]
Formulas = Annotated[int, Option("-n", "--formulas", min=1, help="How many formulas.")]


@app.command()
def count(
    file: File,
    all_variables: AllVariables = False,
    weighted: Weighted = None,
    timeout: Timeout = 600,
    memory: Memory = 8,
    as_json: Json = False,
) -> None:
    """Print the exact number of models of a formula."""
    from tollens import boolean
    from tollens.boolean.output import number_text

    formula = boolean.Cnf.read(file, all_variables=all_variables)
    total = number_text(boolean.count(formula, weighted=weighted, timeout=timeout, memory=memory))
    print(json.dumps({"count": total, **_facts(formula, weighted)}) if as_json else total)


@app.command()
def sample(
    file: File,
    n: Annotated[int, Option("-n", "--samples", min=0, help="How many rows.")] = 500,
    seed: Seed = None,
    output: Annotated[
        Path | None, Option("-o", "--output", help="The CSV file to write.", show_default="standard output")
    ] = None,
    with_replacement: Annotated[bool, Option("--with-replacement", help="Let rows repeat.")] = False,
    sampler: Annotated[Sampler, Option(help="The route. Only 'heuristic' has no guarantee.")] = Sampler.auto,
    all_variables: AllVariables = False,
    weighted: Weighted = None,
    timeout: Timeout = 600,
    memory: Memory = 8,
    as_json: Json = False,
) -> None:
    """Write distinct, uniformly random models as CSV: all of them, if there are fewer than -n."""
    from tollens import boolean
    from tollens.boolean.output import number_text

    if output and output.exists() and Path(file).exists() and output.samefile(file):
        raise InputError("the output would replace the formula", source=output)
    formula = boolean.Cnf.read(file, all_variables=all_variables)
    found = boolean.sample(
        formula,
        n,
        seed=seed,
        replace=with_replacement,
        sampler=sampler.value,
        weighted=weighted,
        timeout=timeout,
        memory=memory,
    )
    if output or not as_json:
        found.to_csv(output or sys.stdout.buffer)
    if not as_json:
        print(f"tollens: {found}", file=sys.stderr)
        return
    models = None if found.models is None else number_text(found.models)
    result = {"samples": len(found), "sampler": found.sampler, "guarantee": found.guarantee, "count": models}
    rows = {} if output else {"columns": found.names, "rows": found.rows.view("uint8").tolist()}
    print(json.dumps(result | _facts(formula, weighted) | rows))


def _facts(formula: "Cnf", weighted: bool | None) -> dict[str, Any]:
    projected = None if formula.projection is None else len(formula.projection)
    return {
        "variables": formula.variables,
        "projected": projected,
        "weighted": bool(weighted and formula.weights),
    }


@generate.command("random")
def generate_random(
    variables: Annotated[int, Option(min=1, help="The number of variables.")],
    clauses: Annotated[int | None, Option(min=0, help="The number of clauses.")] = None,
    offset: Annotated[
        float | None,
        Option(help="Or: clauses for each variable, above the 3-CNF phase transition.", show_default="0"),
    ] = None,
    k: Annotated[int, Option("-k", help="Literals in a clause.")] = 3,
    formulas: Formulas = 1,
    seed: Seed = None,
    output: Folder = None,
    timeout: Timeout = 600,
    as_json: Json = False,
) -> None:
    """Satisfiable random k-CNF."""
    from tollens.boolean import phase_clauses, random_cnf

    def make(rng: Any) -> "Cnf":
        return random_cnf(variables, clauses, offset=offset, k=k, seed=rng, timeout=timeout)

    size = phase_clauses(variables, offset or 0) if clauses is None else clauses
    _write(f"random{k}-{variables}-{size}", make, formulas, seed, output, as_json)


@generate.command("colouring")
def generate_colouring(
    nodes: Annotated[int | None, Option(help="The number of nodes of a flat or morphed graph.")] = None,
    edges: Annotated[int | None, Option(help="A flat graph with this many edges.")] = None,
    morph: Annotated[float | None, Option(help="Or: a ring lattice with this share of random edges.")] = None,
    graph: Annotated[Path | None, Option(help="Or: the graph in this DIMACS .col file.")] = None,
    colours: Annotated[
        int | None,
        Option(
            "-k",
            "--colours",
            "--colors",
            min=1,
            help="The number of colours.",
            show_default="3; 5 with --morph",
        ),
    ] = None,
    neighbours: Annotated[int, Option(help="Each node's neighbours in the ring lattice.")] = 8,
    formulas: Formulas = 1,
    seed: Seed = None,
    output: Folder = None,
    timeout: Timeout = 600,
    as_json: Json = False,
) -> None:
    """Graph colouring, in SATLIB's encoding. Flat and morphed graphs are always colourable."""
    from tollens.boolean import colouring_cnf, flat_graph, morphed_colouring_cnf, read_graph

    k = colours or (3 if morph is None else 5)
    match nodes, edges, morph, graph:
        case int(size), int(links), None, None:
            name = f"flat{size}-{links}"

            def make(rng: Any) -> "Cnf":
                return colouring_cnf(flat_graph(size, links, k, seed=rng), k)

        case int(size), None, float(ratio), None:
            name = f"morphed{size}-{neighbours}-{ratio:g}"

            def make(rng: Any) -> "Cnf":
                return morphed_colouring_cnf(size, ratio, k, neighbours, seed=rng, timeout=timeout)

        case None, None, None, Path() as path if formulas == 1:
            name, seed = path.stem, seed or 0  # nothing is drawn, so a second run must write the same file

            def make(rng: Any) -> "Cnf":
                return colouring_cnf(read_graph(path), k)

        case _:
            raise InputError("give --nodes with --edges, or --nodes with --morph, or --graph for one formula")
    _write(f"{name}-c{k}", make, formulas, seed, output, as_json)


@generate.command("clique")
def generate_clique(
    nodes: Annotated[int, Option(help="The number of nodes.")],
    k: Annotated[int, Option("-k", help="Nodes in a clique.")] = 3,
    cliques: Annotated[float, Option(help="The expected number of cliques, which sets p.")] = 500,
    formulas: Formulas = 1,
    seed: Seed = None,
    output: Folder = None,
    timeout: Timeout = 600,
    as_json: Json = False,
) -> None:
    """k-clique on a random graph G(n, p), with one model for each clique."""
    from tollens.boolean import random_clique_cnf

    def make(rng: Any) -> "Cnf":
        return random_clique_cnf(nodes, k, cliques, seed=rng, timeout=timeout)

    _write(f"clique{k}-{nodes}-{cliques:g}", make, formulas, seed, output, as_json)


def _write(
    name: str,
    make: Callable[[Any], "Cnf"],
    formulas: int,
    seed: int | None,
    folder: Path | None,
    as_json: bool,
) -> None:
    from tollens.boolean.output import family, write_family

    if folder is None:
        if formulas > 1 or as_json:
            raise InputError("name a folder with -o; only one plain formula can go to standard output")
        print(next(family(name, make, 1, seed)), end="")
        return
    paths = [str(path) for path in write_family(name, make, formulas, seed, folder)]
    print(json.dumps({"files": paths}) if as_json else "\n".join(paths))
