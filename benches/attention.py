"""Times the attention example beside cuDNN's, apart, on a Hopper GPU.

Usage: python3 benches/attention.py [COMMAND ...]

The command runs our side, and is `cargo bench --bench attention` unless it is given.
"""

import functools
import json
import subprocess
import sys

import torch.nn.functional as F
from gpu_timer import Timer, normal
from torch.nn.attention import SDPBackend, sdpa_kernel

# The batch, the heads, the length and the width.
SHAPE = (4, 16, 4096, 128)
OPERAND_SETS = 4
ROUNDS = 11


def main(command):
    printed = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    timer = Timer(ROUNDS)
    sets = [[normal(*SHAPE) for _ in "qkv"] for _ in range(OPERAND_SETS)]
    print("| Causal | µs | cuDNN µs | Ratio |\n" + "|---" * 4 + "|")
    for ours in map(json.loads, printed.splitlines()):
        launches = [functools.partial(F.scaled_dot_product_attention, *qkv, is_causal=ours["causal"]) for qkv in sets]
        with sdpa_kernel(SDPBackend.CUDNN_ATTENTION):
            launches[0]()
            [peer] = timer.compare([launches])
        print(f"| {ours['causal']} | {ours['microseconds']:.1f} | {peer:.1f} | {peer / ours['microseconds']:.2f} |")


if __name__ == "__main__":
    main(sys.argv[1:] or ["cargo", "bench", "--quiet", "--bench", "attention"])
