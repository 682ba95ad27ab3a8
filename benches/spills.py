"""Fails if a tile kernel in an x86-64 binary keeps sums on the stack, as a new compiler may make it.

python benches/spills.py BINARY

A tile loop is an innermost loop that broadcasts values from memory and mostly multiplies. The binary
must be of the release profile, whose single unit of code changes how registers are allocated.
"""

import re
import subprocess
import sys
from collections.abc import Iterator

LEAST_PRODUCTS = 8
# Tiles of byte pairs are one register short, which costs less than a smaller tile would.
PRODUCTS_PER_SPILL = 18
# There are far more. Finding fewer means that this script no longer knows them.
LEAST_LOOPS = 30

INSTRUCTION = re.compile(r" *([0-9a-f]+):\t(.*)")
JUMP = re.compile(r"j\w+ +(?:0x)?([0-9a-f]+)")
PRODUCT = re.compile(r"(\{vex\} )?(vfmadd231p|vpmadd|vpdp|vdpbf16)")
BROADCAST = re.compile(r"broadcast\w+ [^%]*\((?!%rip)|\{1to")
# Four-byte products are emulated with shifts, for tests alone.
EMULATION = re.compile("vpsraw")
SPILL = re.compile(r"vmov\w+ +%[yz]mm\d+,[^,]*\(%rsp\)")


def innermost_loops(binary: str) -> Iterator[tuple[int, list[str]]]:
    """The address and the instructions of each."""
    command = ["objdump", "--disassemble", "--no-show-raw-insn", binary]
    since_last_loop: dict[int, str] = {}
    for line in subprocess.check_output(command, text=True).splitlines():
        if not (instruction := INSTRUCTION.match(line)):
            continue
        since_last_loop[int(instruction[1], 16)] = instruction[2]
        jump = JUMP.match(instruction[2])
        if jump and (start := int(jump[1], 16)) in since_last_loop:
            yield start, [it for at, it in since_last_loop.items() if at >= start]
            since_last_loop.clear()
        elif instruction[2].startswith(("ret", "call")):
            since_last_loop.clear()


def count(pattern: re.Pattern[str], body: list[str]) -> int:
    return sum(pattern.search(it) is not None for it in body)


def is_tile(body: list[str]) -> bool:
    multiplies = count(PRODUCT, body) >= max(LEAST_PRODUCTS, len(body) // 4)
    return multiplies and count(BROADCAST, body) > 0 and count(EMULATION, body) == 0


def main(binary: str) -> int:
    tiles = {at: body for at, body in innermost_loops(binary) if is_tile(body)}
    spilling = 0
    for at, body in tiles.items():
        products, spills = count(PRODUCT, body), count(SPILL, body)
        if spills > products // PRODUCTS_PER_SPILL:
            print(f"the loop at {at:#x} has {products} products and {spills} spills")
            spilling += 1
    print(f"{spilling} of {len(tiles)} tile loops spill")
    return int(spilling > 0 or len(tiles) < LEAST_LOOPS)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
