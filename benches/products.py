"""Times our PyTorch operators beside PyTorch's own and beside their bare kernels, and compares each with float64.

Usage: python3 benches/products.py [--warpmap PATH] [--rounds N] [KIND | KIND:MxNxK[:GROUPS] | @FILE ...]

A kind is dense, tensor, row, block, grouped or gated. With no shape it stands for its usual ones. A file has one on each
line. It needs a Hopper GPU, our wheel, and PyTorch 2.11 or later. This process times the two operators by turns, and
`warpmap survey` the kernel.
"""

import argparse
import json
import math
import statistics
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

import torch
import torch.nn.functional as F
from gpu_timer import Timer, normal

import warpmap.torch

SCALED = ["16x4096x4096", "128x7168x2048", "128x4096x7168", "4096x4096x4096", "4096x7168x16384", "4096x24576x1536"]
USUAL = {
    "dense": ["16x4096x4096", "128x4096x4096", "1024x1024x1024", "2048x2048x2048", "4096x14336x4096"],
    "row": SCALED,
    "block": SCALED,
    "tensor": SCALED,
    "grouped": [
        "8192x14336x4096:8",
        "128x14336x4096:8",
        "32768x1536x2048:128",
        "512x1536x2048:128",
        "32768x2048x768:128",
        "4096x4096x7168:32",
    ],
    "gated": ["16x14336x4096", "512x14336x4096", "4096x14336x4096", "8192x3072x1024"],
}
ROTATION_BYTES = 1_000_000_000
BLOCK = 128


class Case(NamedTuple):
    kind: str
    m: int
    n: int
    k: int
    groups: int = 0

    @staticmethod
    def parse(text):
        kind, shape, *groups = text.split(":")
        return Case(kind, *map(int, shape.split("x")), *map(int, groups))

    def flags(self):
        kinds = {"dense": "", "grouped": f"--groups {self.groups}", "gated": "--gated"}
        kind = kinds.get(self.kind, f"--scales {self.kind}")
        return f"--shape {self.m}x{self.n}x{self.k} {kind}".strip()


class Dense:
    def __init__(self, case, _):
        _, m, n, k, _ = case
        self.x = normal(m, k)
        self.weight = normal(n, k)
        self.bytes = 2 * (m * k + k * n + m * n)

    def ours(self):
        return warpmap.torch.linear(self.x, self.weight)

    def theirs(self):
        return F.linear(self.x, self.weight)

    def reference(self):
        return F.linear(self.x.double(), self.weight.double())


class Scaled:
    def __init__(self, case, _):
        _, m, n, k, _ = case
        self.a = normal(m, k, dtype=torch.float8_e4m3fn)
        self.b = normal(n, k, dtype=torch.float8_e4m3fn).t()
        self.is_block = case.kind == "block"
        if self.is_block:
            steps = math.ceil(k / BLOCK)
            self.scales = [
                (torch.rand(rows, columns, device="cuda") + 0.5).t()
                for rows, columns in [(steps, m), (math.ceil(n / BLOCK), steps)]
            ]
        else:
            shapes = [(m, 1), (1, n)] if case.kind == "row" else [(), ()]
            self.scales = [torch.rand(shape, device="cuda") + 0.5 for shape in shapes]
        self.bytes = m * k + k * n + 2 * m * n

    def ours(self):
        return warpmap.torch.scaled_mm(self.a, self.b, *self.scales)

    def theirs(self):
        return torch._scaled_mm(self.a, self.b, *self.scales, out_dtype=torch.bfloat16)

    def reference(self):
        of_a, of_b = (scales.double() for scales in self.scales)
        if self.is_block:
            k, n = self.b.shape
            of_a = of_a.repeat_interleave(BLOCK, 1)[:, :k]
            of_b = of_b.repeat_interleave(BLOCK, 0).repeat_interleave(BLOCK, 1)[:k, :n]
        return (self.a.double() * of_a) @ (self.b.double() * of_b)


class Grouped:
    def __init__(self, case, kernel):
        _, m, n, k, groups = case
        self.a = normal(m, k)
        self.b = normal(groups, n, k).transpose(1, 2)
        self.ends = kernel["offsets"]
        self.offsets = torch.tensor(self.ends, device="cuda", dtype=torch.int32)
        self.bytes = 2 * (m * k + groups * k * n + m * n)

    def ours(self):
        return warpmap.torch.grouped_mm(self.a, self.b, self.offsets)

    def theirs(self):
        return torch._grouped_mm(self.a, self.b, offs=self.offsets)

    def reference(self):
        groups = zip([0, *self.ends], self.ends, self.b)
        return torch.cat([self.a[start:end].double() @ b.double() for start, end, b in groups])


def gate(both):
    gates, ups = both.chunk(2, dim=1)
    return F.silu(gates) * ups


class Gated:
    """PyTorch runs one product with both weights, and then a compiled gate."""

    compiled_gate = staticmethod(torch.compile(gate, dynamic=False))

    def __init__(self, case, _):
        _, m, n, k, _ = case
        self.x = normal(m, k)
        self.weights = normal(2 * n, k)
        self.bytes = 2 * (m * k + 2 * k * n + m * n)

    def ours(self):
        return warpmap.torch.gated_linear(self.x, *self.weights.chunk(2))

    def theirs(self):
        return self.compiled_gate(F.linear(self.x, self.weights))

    def reference(self):
        return gate(F.linear(self.x.double(), self.weights.double()))


class Result(NamedTuple):
    """The microseconds and the errors of our operator and of PyTorch's, and the microseconds of ours in a run."""

    ours: float
    theirs: float
    our_error: float
    their_error: float
    in_a_run: float


def operators(case, kernel, apart, in_a_run):
    kind = {"dense": Dense, "grouped": Grouped, "gated": Gated}.get(case.kind, Scaled)
    first = kind(case, kernel)
    reference = first.reference()
    errors = [((run().double() - reference).norm() / reference.norm()).item() for run in (first.ours, first.theirs)]
    sets = [first] + [kind(case, kernel) for _ in range(min(max(1, ROTATION_BYTES // first.bytes), 1024))]
    ours = [operands.ours for operands in sets]
    theirs = [operands.theirs for operands in sets]
    return Result(*apart.compare([ours, theirs]), *errors, *in_a_run.compare([ours]))


def survey(program, cases, rounds):
    """Our kernel's result for each case."""
    with tempfile.NamedTemporaryFile("w") as file:
        print(*(case.flags() for case in cases), sep="\n", file=file, flush=True)
        command = [program, "survey", file.name, "--no-peer", "--measure", "both", "--rounds", str(rounds)]
        printed = subprocess.run(command, check=False, stdout=subprocess.PIPE, text=True).stdout
    by_line = {result["line"]: result for result in map(json.loads, printed.splitlines())}
    return [by_line.get(line, {"error": "no result"}) for line in range(1, len(cases) + 1)]


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter, fromfile_prefix_chars="@"
    )
    parser.add_argument("cases", nargs="*", default=["dense", "row", "block", "grouped", "gated"])
    parser.add_argument("--warpmap", default=Path(__file__).parent.parent / "target/release/warpmap")
    parser.add_argument("--rounds", type=int, default=11)
    options = parser.parse_args()
    texts = [[f"{word}:{shape}" for shape in USUAL[word]] if word in USUAL else [word] for word in options.cases]
    cases = list(dict.fromkeys(Case.parse(text) for group in texts for text in group))
    results = survey(options.warpmap, cases, options.rounds)

    # Each shape compiles its own gate.
    torch._dynamo.config.recompile_limit = len(cases) + 8
    timers = [Timer(options.rounds, apart) for apart in (True, False)]
    ratios = {}
    shares = []
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}\n")
    print("| Product | µs | PyTorch, µs | Ratio | Error | PyTorch's | In a run, µs | The kernel's | Apart | Kernel |")
    print("|---" * 10 + "|")
    for case, kernel in zip(cases, results):
        if not kernel.get("right"):
            print(f"| `{case.flags()}` | failed: {kernel} |", flush=True)
            continue
        result = operators(case, kernel, *timers)
        ratio = result.theirs / result.ours
        alone = kernel["in_a_run"]["microseconds"]
        ratios.setdefault(case.kind, []).append(ratio)
        shares.append(alone / result.in_a_run)
        cells = [
            f"`{case.flags()}` | {result.ours:.1f} | {result.theirs:.1f} | {ratio:.3f}",
            f"{result.our_error:.2e} | {result.their_error:.2e}",
            f"{result.in_a_run:.1f} | {alone:.1f} | {kernel['microseconds']:.1f} | {kernel['kernel']}",
        ]
        print(f"| {' | '.join(cells)} |", flush=True)
    for label, own in [*ratios.items(), ("in a run, the kernel's time over the operator's", shares)]:
        print(f"\n{label}: a geometric mean of {statistics.geometric_mean(own):.3f}, and at least {min(own):.3f}")
    return 0 if all(kernel.get("right") for kernel in results) else 1


if __name__ == "__main__":
    raise SystemExit(main())
