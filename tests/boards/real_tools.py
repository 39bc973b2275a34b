"""The FPGA tools, for reading back what a build made."""

import subprocess
from importlib import metadata

from threshnet.hdl.toolchain.programs import run_tool
from threshnet.hdl.toolchain.wasm import console_script


def run_script(script, *arguments, folder=None):
    """What a package's script prints. It need not be on PATH."""
    (entry,) = metadata.entry_points(group="console_scripts", name=script)
    command = [*console_script(entry.module, entry.attr), *map(str, arguments)]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout


def netlist_in(folder):
    """As Verilog, the netlist for nextpnr of which `folder` holds a copy."""
    script = "read_json threshnet_top.json; splitnets; opt_clean -purge; write_verilog -noattr n.v"
    run_tool("yosys", ["-p", script], folder, task="converting")
    return (folder / "n.v").read_text()
