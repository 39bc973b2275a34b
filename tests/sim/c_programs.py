"""Compiles exported networks into one program, and lays out their bytes as the manual says."""

import shutil
import subprocess

import numpy as np
import pytest

WARNINGS = ["-Wall", "-Wextra", "-pedantic", "-Wconversion", "-Wshadow", "-Werror"]
SANITIZERS = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]

# Each argument lies at an odd address and ends with its block, and the result starts as noise.
_MAIN = """
static void run(void (*predict)(const uint8_t *, uint8_t *), size_t takes, size_t gives, int rows)
{
    uint8_t *input = (uint8_t *)malloc(takes + 1), *result = (uint8_t *)malloc(gives + 1);
    while (rows-- && fread(input + 1, 1, takes, stdin) == takes) {
        memset(result + 1, 0xa7, gives);
        predict(input + 1, result + 1);
        fwrite(result + 1, 1, gives, stdout);
    }
    free(input);
    free(result);
}
"""


def compile_c(folder, *arguments, compiler="gcc"):
    if not shutil.which(compiler):
        pytest.skip(f"{compiler} is not installed")
    done = subprocess.run([compiler, *arguments], cwd=folder, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, ""), done.stderr


def run_program(folder, given=b""):
    done = subprocess.run([folder / "a.out"], input=given, capture_output=True, timeout=600)
    assert (done.returncode, done.stderr.decode()) == (0, "")
    return done.stdout


def results_of(exports, inputs, flags=("-std=c99", *SANITIZERS), compiler="gcc"):
    """For each export in one folder, the bytes that it gives for each of its inputs."""
    folder, names = exports[0].source.parent, [each.source.stem for each in exports]
    headers = ["<stdio.h>", "<stdlib.h>", "<string.h>", *(f'"{name}.h"' for name in names)]
    calls = [
        f"run({name}_predict, {upper}_INPUT_BYTES, {upper}_RESULT_BYTES, {len(rows)});"
        for name, upper, rows in zip(names, map(str.upper, names), inputs, strict=True)
    ]
    lines = [*(f"#include {each}" for each in headers), _MAIN, "int main(void) {", *calls, "}\n"]
    (folder / "main.c").write_text("\n".join(lines))
    sources = [each.source.name for each in exports]
    compile_c(folder, *flags, *WARNINGS, "main.c", *sources, compiler=compiler)
    given, results = run_program(folder, b"".join(map(b"".join, inputs))), []
    for each, rows in zip(exports, inputs, strict=True):
        size = each.result_bytes
        results.append([given[row * size : (row + 1) * size] for row in range(len(rows))])
        given = given[len(rows) * size :]
    assert not given
    return results


def packed(rows, width, spare=0):
    """Numbers side by side, the first lowest. Any bits left in the last byte are from `spare`."""
    bits = np.asarray(rows, np.int64).reshape(len(rows), -1, 1) >> np.arange(width) & 1
    bits = bits.reshape(len(rows), -1)
    filling = np.broadcast_to(spare, (len(rows), 8))[:, : -bits.shape[1] % 8]
    return [row.tobytes() for row in np.packbits(np.hstack([bits, filling]), 1, "little")]


def _value_bits(layer):
    """The width of a layer's inputs, and the largest magnitude that it can hold."""
    low, high = layer.input_range or (0, 1)
    if low >= 0:
        return high.bit_length(), 2 ** high.bit_length() - 1
    width = next(n for n in range(1, 17) if -(2 ** (n - 1)) <= low and high < 2 ** (n - 1))
    return width, 2 ** (width - 1)


def input_bytes(network, x, spare=0):
    first = network.layers[0]
    return packed(x if first.input_range else x > 0, _value_bits(first)[0], spare)


def result_bytes(network, y):
    if network.output == "bits":
        return packed(y > 0, 1)
    if network.output == "argmax":
        return packed(y, max(1, (network.shape[-1] - 1).bit_length()))
    reach = network.layers[-1].fan_in * _value_bits(network.layers[-1])[1]
    return packed(y, next(width for width in (8, 16, 32, 64) if reach < 2 ** (width - 2)))
