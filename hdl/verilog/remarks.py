"""What the Verilog tells its readers: a comment on each module, and its interfaces for Vivado."""

import re

# By the name that a block is added under. Docstrings would not do: `python -OO` drops them, and
# one class serves several purposes.
_PURPOSES = {
    "core": "The core itself, without the bus.",
    "gather": "Collects the beats of a vector, low bits first.",
    "layer#": "Layer # as logic, with its weights and thresholds built in.",
    "argmax": "Finds the class with the highest score.",
    # The folded core.
    "sequencer": "Steps through the layers, their units and their inputs, and makes the addresses.",
    "buffers": "Stores the input and each layer's outputs, and reads them for the lanes.",
    "inputs": "The memory for two input vectors: one arrives while the other is read.",
    "activations": "The memory for the bits or integers that the layers read.",
    "weights": "The memory for the weights. A word has a part for each lane.",
    "thresholds": "The memory for the thresholds. A word has a part for each lane.",
    "scales": "The memory for each class's scale and bias.",
    "masks": "Prepares a word of inputs for the lanes: it clears unused bits and fills padding.",
    "lanes": "Adds up each lane's products, and compares the sum with its unit's threshold.",
    "counter": "Counts, for each lane, the inputs of a word that differ from its weights.",
    "count_adders": "The trees of adders that count the differing inputs.",
    "sums": "Adds or subtracts integer inputs by their weights, for each lane.",
    "pool": "Max-pooling: keeps each lane's greatest output over the windows of a pool.",
    "scaler": "Multiplies each class's field by its scale, and adds its bias.",
    "winner": "Keeps the class with the highest score so far.",
    "loader": "Checks a load image, and writes it into the memories.",
    # Raw columns.
    "raw": "Encodes raw columns into the network's inputs.",
    "window": "Collects the beats of the columns that are encoded together.",
    "comparators": "Compares columns with their levels, which are built in.",
    "scanner": "Compares columns with the levels in a memory, one on each clock.",
    "levels": "The memory for the levels.",
    "program": "The memory that says what each step of the encoding does.",
    "packer": "Packs encoded inputs into the beats of the core.",
    "queue": "Holds encoded beats until the core takes them.",
    "queued": "The memory of the queue.",
    # The learning core.
    "intake": "Reads an operation, and steps through its vector.",
    "counters": "Updates and reads the saturating counters, whose signs are the weights.",
    "counter_memory": "The memory for the counters.",
    "groups": "Tracks each pair's label and number of samples, and looks up its thresholds.",
    "records": "The memory for each pair's label and number of samples.",
    "windows": "The table of a pair's two thresholds, by its number of samples.",
    "count": "Counts the inputs of a beat that differ from their weights.",
    "totals": "The memory for each pair's field so far.",
    # The buses.
    "registers": "The register map, between the bus and the core's streams.",
    "shifter": "Shifts SPI's bits on its own clock, and hands bytes over to the core's clock.",
}
_PURPOSES |= {
    f"{half}_{name}": f"{_PURPOSES[name]} This half has the {half} lines."
    for half in ("even", "odd")
    for name in ("inputs", "activations")
}
_TOP = "The top level, which your design instantiates."

# The forms are those of AMD's UG994. Vivado derives the widths from the ports, and FREQ_HZ from
# the clock that is connected.
_AXI_PORT = re.compile(r"([sm]_axis(?:_load)?|s_axi)_([a-z]+)")
_SIGNALS = {
    "aclk": ("clock", "CLK", "ASSOCIATED_RESET aresetn"),
    "aresetn": ("reset", "RST", "POLARITY ACTIVE_LOW"),
    "wb_clk_i": ("clock", "CLK", "ASSOCIATED_RESET wb_rst_i"),
    "wb_rst_i": ("reset", "RST", "POLARITY ACTIVE_HIGH"),
    "irq": ("interrupt", "INTERRUPT", "SENSITIVITY LEVEL_HIGH"),
}
_DECLARATION = re.compile(r"^  (?:input|output) (?:\[\d+:0\] )?(\w+);$", re.MULTILINE)


def with_remarks(text: str, top: str) -> str:
    """Put a comment above each module, and Vivado's attributes on the ports of the module `top`."""

    def commented(module: re.Match[str]) -> str:
        block, number = module[1] or "", module[2] or ""
        purpose = _PURPOSES.get(block + "#" * bool(number)) if block else _TOP
        return f"// {purpose.replace('#', number)}\n{module[0]}" if purpose else module[0]

    before, head, rest = text.partition(f"module {top}(")
    body, end, after = rest.partition("\nendmodule")
    text = before + head + _with_interfaces(body) + end + after
    return re.sub(rf"(?m)^module {top}(?:__([a-z_]+)(\d*))?\(", commented, text)


def _with_interfaces(module: str) -> str:
    axi = [match for port in _DECLARATION.findall(module) if (match := _AXI_PORT.fullmatch(port))]
    interfaces = ":".join(dict.fromkeys(match[1] for match in axi))

    def annotated(declaration: re.Match[str]) -> str:
        port = declaration[1]
        if match := _AXI_PORT.fullmatch(port):
            name, role = match[1], match[2].upper()
            kind = "interface:aximm" if name == "s_axi" else "interface:axis"
            parameters = "PROTOCOL AXI4LITE" * (role == "AWADDR")
        elif port in _SIGNALS:
            signal, role, parameters = _SIGNALS[port]
            name, kind = port, f"signal:{signal}"
            parameters += f", ASSOCIATED_BUSIF {interfaces}" * bool(role == "CLK" and axi)
        else:
            return declaration[0]
        lines = [f'  (* X_INTERFACE_INFO = "xilinx.com:{kind}:1.0 {name} {role}" *)']
        if parameters:
            lines += [f'  (* X_INTERFACE_PARAMETER = "XIL_INTERFACENAME {name}, {parameters}" *)']
        return "\n".join([*lines, declaration[0]])

    return _DECLARATION.sub(annotated, module)
