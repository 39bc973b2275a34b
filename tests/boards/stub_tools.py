"""Shell scripts that stand in for the iCE40's tools."""

import json

PACKS = "echo bits > threshnet_top.bin"


def routes(fmax_mhz):
    report = {"utilization": {"ICESTORM_LC": {"used": 9}}, "fmax": {"clk": {"achieved": fmax_mhz}}}
    return f"echo '{json.dumps(report)}' > threshnet_top.report.json"


def install(folder, monkeypatch, **bodies):
    """Each keyword is a tool's variable. The three tools that a build needs succeed by default."""
    folder.mkdir(exist_ok=True)
    working = {"YOSYS": "true", "NEXTPNR_ICE40": routes(50), "ICEPACK": PACKS}
    for variable, body in (working | bodies).items():
        path = folder / variable
        path.write_text(f"#!/bin/sh\n{body}\n")
        path.chmod(0o755)
        monkeypatch.setenv(variable, str(path))
