"""What the PyTorch benchmarks share: random operands, and the two measures of `warpmap bench`."""

import math
import statistics
import time

import torch
import triton

GRAPH_MICROSECONDS = 3000
REST_SECONDS = 0.03
HEAD_START_CYCLES = 400_000


def normal(*shape, dtype=torch.bfloat16):
    return torch.randn(*shape, device="cuda", dtype=torch.bfloat16).to(dtype)


@triton.jit
def spacer():
    """Empty, as that of `warpmap bench` is."""


class Timer:
    """Apart, each launch is followed by an empty kernel, whose own time is taken off."""

    def __init__(self, rounds, apart=True):
        self.rounds = rounds
        self.apart = apart
        self.spacer_microseconds = 0.0
        if apart:
            spacer[(1,)](num_warps=1)
            [self.spacer_microseconds] = self.compare([[lambda: None]])

    def record(self, launches, count):
        graph = torch.cuda.CUDAGraph()
        # Holding each set's last result makes the outputs rotate too.
        results = [None] * len(launches)
        with torch.cuda.graph(graph):
            for number in range(count):
                results[number % len(launches)] = launches[number % len(launches)]()
                if self.apart:
                    spacer[(1,)](num_warps=1)
        graph.replay()
        return graph

    @staticmethod
    def replay(graph):
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        # The GPU is still busy when Python has launched the graph, so the host's time does not count.
        torch.cuda._sleep(HEAD_START_CYCLES)
        start.record()
        graph.replay()
        end.record()
        end.synchronize()
        return 1000 * start.elapsed_time(end)

    def calibrated(self, launches):
        count = math.ceil(GRAPH_MICROSECONDS / max(1, self.replay(self.record(launches, 4)) / 4))
        return self.record(launches, count), count

    def compare(self, contestants):
        """The microseconds of each, which is a list of launches to rotate through."""
        recordings = [self.calibrated(launches) for launches in contestants]
        torch.cuda.synchronize()
        time.sleep(3 * REST_SECONDS)
        samples = [[] for _ in recordings]
        for _ in range(self.rounds):
            for own, (graph, count) in zip(samples, recordings):
                time.sleep(REST_SECONDS)
                own.append(self.replay(graph) / count)
        return [statistics.median(own) - self.spacer_microseconds for own in samples]
