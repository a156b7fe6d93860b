"""The commands that run studies."""

import argparse
from pathlib import Path
from typing import Any

from .problem_source import ProblemSource, literal


def _numbers(text: str) -> list[float]:
    try:
        return [float(item) for item in text.split(",")]
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a list such as 0.1,0.05") from None


def _assignment(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not (equals and name and value):
        raise argparse.ArgumentTypeError(f"{text!r} is not of the form NAME=VALUE")
    return name, literal(value)


# Each is the study's argument of the same name: (type, placeholder, help).
OPTIONS: dict[str, tuple[Any, str, str]] = {
    "dt": (float, "H", "the fixed step, or the one that sweeps centre on (default: the problem's)"),
    "dts": (_numbers, "H,H,...", "exactly these steps (default: a sweep)"),
    "rtol": (float, "TOL", "the tolerance of adaptive methods (default: 1e-6)"),
    "rtols": (_numbers, "TOL,TOL,...", "those of adaptive methods (default: 1e-3 to 1e-12)"),
    "accuracy": (float, "E", "recommend a run whose error is under this (default: 1e-6)"),
    "defect": (float, "D", "and whose defect is under this (default: 1e-10)"),
    "allowed": (float, "E", "a run with a larger error or defect is wrong (default: 0.05)"),
    "over": (_assignment, "NAME=A,B,...", "map the steps over these values of a parameter"),
    "horizon": (float, "T", "the length of the runs (default: up to a million steps)"),
    "starts": (int, "N", "the size of the ensemble (default: 8 to 32)"),
    "tolerance": (float, "D", "report when each drift would cross this (default: 1e-6)"),
    "seed": (int, "N", "of the random perturbations (default: 0)"),
}
STUDIES = {
    "compare": ("error, defect, drift and cost of each method", "dt rtol accuracy defect"),
    "convergence": ("the measured order of each method", "dt dts accuracy defect"),
    "work-precision": ("error and defect against cost", "dt dts rtols accuracy defect"),
    "stability": ("the largest good step of each method", "dt dts allowed over seed"),
    "drift": ("the growth of defect and drift", "dt rtol horizon starts tolerance seed"),
}  # fmt: skip
ALL = {"report": ("all five studies on one page", "dt accuracy defect")}


def add_to(commands: Any) -> None:
    for name, (purpose, options) in (STUDIES | ALL).items():
        command = commands.add_parser(name, help=purpose, description=f"Report {purpose}.")
        command.set_defaults(run=_run, studies=list(STUDIES) if name in ALL else [name])
        add = command.add_argument
        add("problem", metavar="PROBLEM",
            help="a name from 'liegroup-ode list', or FILE.py:NAME, where NAME is a Problem or a "
            "function that returns one")  # fmt: skip
        add("--matrix", metavar="FILE", help="the problem's matrix: .npy, .npz, .mat, .mtx or CSV")
        add("--set", metavar="NAME=VALUE", type=_assignment, action="append", default=[],
            help="a parameter of the problem, such as p=5; may be repeated")  # fmt: skip
        add("--methods", metavar="A,B,...", nargs="+", help="default: some that suit the problem")
        add("--t-end", metavar="T", type=float, help="the end of the span (default: the problem's)")
        for option in options.split():
            kind, placeholder, text = OPTIONS[option]
            add(f"--{option}", type=kind, metavar=placeholder, help=text)
        add("--out", metavar="DIR", type=Path, help="for the report (default: results/PROBLEM)")


def _arguments(study: str, options: argparse.Namespace, source: ProblemSource) -> dict[str, Any]:
    given = {name: getattr(options, name, None) for name in STUDIES[study][1].split()}
    arguments = {name: value for name, value in given.items() if value is not None}
    if "over" in arguments:
        name, values = arguments["over"]
        if not isinstance(values, (tuple, list)):
            raise ValueError(f"--over needs several numbers, as in {name}=1,2,3")
        arguments["over"] = name, values, lambda value: source.make(**{name: value})
    return arguments


def _run(options: argparse.Namespace) -> int:
    from .. import analysis
    from ..analysis.saving import check_folder

    folder = options.out or Path("results", options.problem.rpartition(":")[2])
    check_folder(folder)
    source = ProblemSource(options.problem, options.matrix, dict(options.set), options.t_end)
    problem = source.make()
    methods = options.methods and " ".join(options.methods).replace(",", " ").split()
    studies = []
    for name in options.studies:
        run = getattr(analysis, name.replace("-", "_"))
        study = run(problem, methods, **_arguments(name, options, source))
        if "status" in study.frame and (study.frame["status"] == "refused").all():
            raise ValueError(f"no method could run: {study.frame['message'].iloc[0]}")
        study.settings = {"command": options.command_line} | study.settings
        studies.append(study)
        print(study, end="\n\n", flush=True)
    print(f"Report: {analysis.report(studies, folder)} (CSV, LaTeX, PNG and PDF files beside it)")
    return 0
