"""Plants seeded faults in the gate, the checks and the stop, and counts those that tests catch.

python -m benchmarks.guard.mutations FOLDER [--count 200] [--seconds 30] [--only NUMBER ...]

It works on a copy of the project in FOLDER, which also keeps what each test covers. A mutant
meets the tests that run its line, the quickest first, for `--seconds` at most. One that a slower
test would catch counts as missed.
"""

import argparse
import ast
import importlib
import json
import os
import random
import shutil
import signal
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import coverage
import pytest

ROOT = Path(__file__).resolve().parents[2]
MUTATED = "gate.py", "checks/**/*.py", "stop/*.py"
TESTS = "test/guard", "test/validation"
PRELOADED = "mujoco", "numpy", "pint", "pydantic", "scipy.optimize", "scipy.spatial", "hypothesis"
OPPOSITES = (
    (ast.Lt, ast.GtE),
    (ast.Gt, ast.LtE),
    (ast.Eq, ast.NotEq),
    (ast.Is, ast.IsNot),
    (ast.In, ast.NotIn),
    (ast.Add, ast.Sub),
    (ast.Mult, ast.Div),
    (ast.And, ast.Or),
    (ast.BitAnd, ast.BitOr),
    ("min", "max"),
    ("minimum", "maximum"),
    ("any", "all"),
)
OPPOSITE = dict(OPPOSITES) | {second: first for first, second in OPPOSITES}


@dataclass(frozen=True)
class Mutant:
    file: str
    node: ast.AST
    text: str  # in place of the node

    def source(self) -> str:
        node, lines = self.node, (ROOT / self.file).read_bytes().splitlines(keepends=True)
        start = sum(map(len, lines[: node.lineno - 1])) + node.col_offset
        end = sum(map(len, lines[: node.end_lineno - 1])) + node.end_col_offset
        whole = b"".join(lines)
        return (whole[:start] + self.text.encode() + whole[end:]).decode()

    def __str__(self) -> str:
        return f"{self.file}:{self.node.lineno}: {ast.unparse(self.node)[:90]} -> {self.text[:90]}"


def changes(node: ast.AST) -> Iterator[tuple[ast.AST, str]]:
    """An operator or min, max, any or all reversed; a branch, a `not` or a call left out."""
    if isinstance(node, ast.If):
        yield node.test, "False"
    elif isinstance(node, ast.Expr) and isinstance(node.value, ast.Call | ast.Yield):
        yield node, "pass"
    elif isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not | ast.USub | ast.Invert):
        yield node, f"({ast.unparse(node.operand)})"
    elif isinstance(node, ast.Compare | ast.BinOp | ast.BoolOp | ast.Call):
        copy = ast.parse(f"({ast.unparse(node)})", mode="eval").body
        if isinstance(copy, ast.Compare) and type(copy.ops[0]) in OPPOSITE:
            copy.ops[0] = OPPOSITE[type(copy.ops[0])]()
        elif isinstance(copy, ast.BinOp | ast.BoolOp) and type(copy.op) in OPPOSITE:
            copy.op = OPPOSITE[type(copy.op)]()
        elif isinstance(copy, ast.Call):
            field = "id" if isinstance(copy.func, ast.Name) else "attr"
            if (name := getattr(copy.func, field, "")) not in OPPOSITE:
                return
            setattr(copy.func, field, OPPOSITE[name])
        else:
            return
        yield node, f"({ast.unparse(copy)})"


def logic(node: ast.AST) -> Iterator[ast.AST]:
    """All that runs, less messages, annotations and assertions."""
    for field, value in ast.iter_fields(node):
        for child in value if isinstance(value, list) else [value]:
            is_code = isinstance(child, ast.AST) and field not in ("annotation", "returns")
            if is_code and not isinstance(child, ast.JoinedStr | ast.Assert):
                yield child
                yield from logic(child)


def mutants(count: int, seed: int) -> list[Mutant]:
    found = []
    for pattern in MUTATED:
        for path in sorted((ROOT / "meta_agent_ros/guard").glob(pattern)):
            nodes = logic(ast.parse(path.read_text()))
            functions = [node for node in nodes if isinstance(node, ast.FunctionDef)]
            inside = dict.fromkeys(node for function in functions for node in logic(function))
            file = str(path.relative_to(ROOT))
            found += [Mutant(file, *change) for node in inside for change in changes(node)]
    return random.Random(seed).sample(found, count)


class Survey:
    """Notes which lines each test runs, and its processor time."""

    def __init__(self, folder: Path) -> None:
        self._file, self._seconds = folder / "covered.json", {}
        self._coverage = coverage.Coverage(None, include=[str(folder / "meta_agent_ros/guard/*")])
        self._coverage.start()

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item):
        self._coverage.switch_context(item.nodeid)
        start = time.process_time()
        result = yield
        self._seconds[item.nodeid] = time.process_time() - start
        return result

    def pytest_sessionfinish(self) -> None:
        self._coverage.stop()
        data, folder = self._coverage.get_data(), self._file.parent
        lines = {
            str(Path(file).relative_to(folder)): data.contexts_by_lineno(file)
            for file in data.measured_files()
        }
        self._file.write_text(json.dumps({"seconds": self._seconds, "lines": lines}))


class Only:
    def __init__(self, tests: list[str]) -> None:
        self._places = {test: place for place, test in enumerate(tests)}

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items) -> None:
        chosen = (item for item in items if item.nodeid in self._places)
        items[:] = sorted(chosen, key=lambda item: self._places[item.nodeid])


def passes(folder: Path, paths: list[str], plugin, seconds: int = 0) -> bool:
    """In a child, which imports the copy. One that hangs is ended, and has not passed."""
    if not (child := os.fork()):
        os.chdir(folder)
        sys.path[:0] = [str(folder), str(folder / "test")]
        os.dup2(os.open("pytest.log", os.O_WRONLY | os.O_CREAT | os.O_TRUNC), 1)
        signal.setitimer(signal.ITIMER_PROF, seconds)
        options = [
            "-q",
            "-x",
            "--tb=no",
            "--assert=plain",
            "-p",
            "no:xdist",
            "-p",
            "no:cacheprovider",
        ]
        code = pytest.main([*options, *paths], plugins=[plugin()])
        sys.stdout.flush()
        os._exit(code)
    return os.waitpid(child, 0)[1] == 0


def chosen_tests(mutant: Mutant, covered: dict, budget: float) -> list[str]:
    """In turns from each test function, so that no one with many cases takes all the time."""
    lines, seconds, node = covered["lines"].get(mutant.file, {}), covered["seconds"], mutant.node
    numbers = range(node.lineno, node.end_lineno + 1)
    tests = {test for number in numbers for test in lines.get(str(number), ())}
    if "" in tests:  # it runs on import
        tests = {test for some in lines.values() for test in some}
    turns, ranked = {}, []
    for test in sorted(tests & seconds.keys(), key=seconds.get):
        turn = turns[test.partition("[")[0]] = turns.get(test.partition("[")[0], 0) + 1
        ranked.append((turn * (seconds[test] + 0.02), test))
    return [test for _, test in sorted(ranked) if (budget := budget - seconds[test]) >= 0]


def is_caught(mutant: Mutant, folder: Path, tests: list[str], budget: int) -> bool:
    files, path = sorted({test.partition("::")[0] for test in tests}), folder / mutant.file
    path.write_text(mutant.source())
    try:
        return bool(tests) and not passes(folder, files, lambda: Only(tests), 3 * budget)
    finally:
        shutil.copy2(ROOT / mutant.file, path)


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path)
    parser.add_argument("--count", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--seconds", type=int, default=30)
    parser.add_argument("--only", type=int, nargs="*")
    args = parser.parse_args()
    folder = args.folder.resolve()
    left_out = shutil.ignore_patterns(".*", "build", "install")
    shutil.copytree(ROOT, folder, ignore=left_out, dirs_exist_ok=True)
    for name in PRELOADED:
        importlib.import_module(name)
    if not (folder / "covered.json").exists() and not passes(folder, TESTS, lambda: Survey(folder)):
        sys.exit(f"the tests fail with no mutation: see {folder / 'pytest.log'}")
    covered, outcomes = json.loads((folder / "covered.json").read_text()), []
    for number, mutant in enumerate(mutants(args.count, args.seed)):
        if args.only is None or number in args.only:
            tests = chosen_tests(mutant, covered, args.seconds)
            outcomes.append(is_caught(mutant, folder, tests, args.seconds))
            print(number, "caught" if outcomes[-1] else "MISSED", len(tests), mutant, flush=True)
    print(f"{sum(outcomes)} of {len(outcomes)} caught")


if __name__ == "__main__":
    main()
