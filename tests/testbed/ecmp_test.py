"""Checks the test bed's spines, and that the kernel's hash fills the fullest link as much as `routing: ecmp` expects.

It counts bytes and flows, and times nothing; benchmarks/real_ecmp does that. Usage: ecmp_test.py WEFT
"""

import json
import os
import random
import re
import statistics
import subprocess
import sys
import tempfile
import unittest
from collections import Counter
from pathlib import Path

HOSTS = Path(__file__).with_name("hosts")
BED = f"t{os.getpid()}x"
NODES, PER_LEAF, SPINES = 8, 4, 4
HAS_SEED = Path("/proc/sys/net/ipv4/fib_multipath_hash_seed").exists()
PORT = 4791  # RoCE's, whose flows also differ only in the source port.
SKIPPED = 77

Flow = tuple[int, int, int]  # The sender's and the receiver's index, and the source port.


def run(*command: object, stdin: str = "") -> str:
    words = [str(word) for word in command]
    return subprocess.run(words, input=stdin, stdout=subprocess.PIPE, text=True, check=True).stdout


def spines_of(flows: list[Flow]) -> list[str]:
    """Asks the leaf, which all the senders must share, for each flow's spine."""
    questions = "".join(
        f"route get 10.77.0.{to + 1} from 10.77.0.{sender + 1} iif below ipproto udp sport {port} dport {PORT}\n"
        for sender, to, port in flows
    )
    leaf = f"{BED}-leaf{flows[0][0] // PER_LEAF + 1}"
    return re.findall(r"dev (spine\d+)", run("ip", "-n", leaf, "-batch", "-", stdin=questions))


def carried() -> Counter[tuple[str, str]]:
    lines = map(str.split, run(HOSTS, "carried", BED).splitlines())
    return Counter({(source, target): int(count) for source, target, count in lines})


def predicted_seconds(op: str, placement: list[int], routing: str) -> float:
    """The uplinks are so thin that only they count."""
    fabric = {"nodes_per_leaf": PER_LEAF, "oversubscription": 16, "routing": routing}
    if routing == "ecmp":
        fabric["uplinks_per_leaf"] = SPINES
    cluster = {"gpus_per_node": 1, "nodes": NODES, "nics_per_node": 1, "nic_rate": "1Gbps", "fabric": fabric}
    with tempfile.NamedTemporaryFile("w", suffix=".yaml") as file:
        json.dump(cluster, file)
        file.flush()
        job = ["--op", op, "--placement", ",".join(map(str, placement)), "-b", "1G", "-e", "1G"]
        report = json.loads(run(sys.argv[1], "predict", "--json", "--cluster", file.name, *job))
    return float(report["runs"][0]["rows"][0]["time_s"])


class Ecmp(unittest.TestCase):
    @classmethod
    def setUpClass(cls) -> None:
        run(HOSTS, "up", BED, NODES, 400, PER_LEAF, 400, SPINES)
        cls.addClassCleanup(run, HOSTS, "down", BED)

    def setUp(self) -> None:
        if HAS_SEED:
            run(HOSTS, "seed", BED, 1)

    def test_a_flow_crosses_only_the_spine_that_it_is_hashed_to(self) -> None:
        send = (
            "import socket, sys; flow = socket.socket(type=socket.SOCK_DGRAM);"
            "flow.bind(('10.77.0.1', int(sys.argv[1])));"
            f"[flow.sendto(bytes(1000), ('10.77.0.5', {PORT})) for _ in range(40)]"
        )
        for port in range(5000, 5003):
            before = carried()
            run(HOSTS, "exec", BED, 1, sys.executable, "-Sc", send, port)
            [spine] = spines_of([(0, 4, port)])
            busy = [link for link, count in (carried() - before).items() if count > 20_000]
            self.assertEqual(busy, [("leaf1", spine), (spine, "leaf2")])

    def test_the_seed_decides_the_paths(self) -> None:
        if not HAS_SEED:
            self.skipTest("the seed needs Linux 6.11")
        flows = [(0, 4, port) for port in range(5000, 5040)]
        first = spines_of(flows)
        run(HOSTS, "seed", BED, 2)
        self.assertNotEqual(spines_of(flows), first)
        run(HOSTS, "seed", BED, 1)
        self.assertEqual(spines_of(flows), first)

    def test_the_fullest_link_is_as_predicted(self) -> None:
        ring = [0, 4, 1, 5, 2, 6, 3, 7]
        patterns = {
            "sendrecv": list(zip(ring, ring[1:] + ring[:1], strict=True)),
            "alltoall": [(a, b) for a in ring for b in ring if a // PER_LEAF != b // PER_LEAF],
        }
        ports = random.Random(1).sample(range(1024, 65536), 1000)
        for op, pairs in patterns.items():
            # Between two leaves, each downlink carries just what one uplink does.
            loads: list[Counter[tuple[int, str]]] = [Counter() for _ in ports]
            for leaf in range(2):
                own = [(a, b) for a, b in pairs if a // PER_LEAF == leaf]
                for i, spine in enumerate(spines_of([(a, b, port) for port in ports for a, b in own])):
                    loads[i // len(own)][leaf, spine] += 1
            counted = statistics.mean(max(draw.values()) for draw in loads) / (len(pairs) / 2 / SPINES)
            predicted = predicted_seconds(op, ring, "ecmp") / predicted_seconds(op, ring, "adaptive")
            self.assertAlmostEqual(predicted / counted, 1, delta=0.04, msg=op)


if __name__ == "__main__":
    os.environ["PATH"] += ":/usr/sbin:/sbin"
    probe = "command -v tc && unshare --net ip link add probe type veth"
    if os.geteuid() != 0 or subprocess.run(probe, shell=True, capture_output=True, check=False).returncode != 0:
        print("the test bed needs root, iproute2, and a kernel that allows network namespaces")
        sys.exit(SKIPPED)
    unittest.main(argv=sys.argv[:1])
