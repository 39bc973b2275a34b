"""The C of `export-c` gives the bytes that the exported core gives."""

import numpy as np
import pytest

from threshnet.hdl import export
from threshnet.sim import Convolution, Network, Window, export_c

from ..sim.c_programs import results_of
from ..sim.plain_layers import random_layer
from .helpers import run_icarus
from .raw_networks import INTEGERS, MIXED, behind

ROWS = 40
BENCH = """
module bench;
  reg clock = 0, running = 0;
  always #1 clock = !clock;
  initial #8 running = 1;
  reg [7:0] bytes [0:{count} - 1];
  initial $readmemh("input.hex", bytes);
  integer sent = 0, received = 0;
  wire ready, valid;
  wire sending = running && sent < {count};
  wire [{result_bits} - 1:0] result;
  threshnet core(
    .aclk(clock), .aresetn(running), .s_axis_tdata(bytes[sent]), .s_axis_tvalid(sending),
    .s_axis_tready(ready), .s_axis_tlast(1'b0),
    .m_axis_tdata(result), .m_axis_tvalid(valid), .m_axis_tready(1'b1), .m_axis_tlast());
  always @(posedge clock) if (running) begin
    if (sending && ready) sent <= sent + 1;
    if (valid) begin
      $display("%0d", result);
      received = received + 1;
    end
    if (received == {rows} || $time > 1000000) $finish;
  end
endmodule
"""


def image_network():
    rng = np.random.default_rng(0)
    shape = Convolution((3, 3, 3), Window(2, padding=(1, 0, 0, 1)), Window(2), channels_first=True)
    return Network([random_layer(rng, 3, 12, convolution=shape, input_range=(-4, 3))])


@pytest.mark.icarus
@pytest.mark.parametrize(
    ("network", "raw"),
    [(image_network(), None), (behind(MIXED), 5), (behind(INTEGERS).replace(output="argmax"), 5)],
)
def test_on_any_bytes(tmp_path, network, raw):
    in_c = export_c(network, tmp_path, raw=raw)
    core = export(network, tmp_path, raw=raw, stream_width=8)
    rows = [np.random.default_rng(row).bytes(in_c.input_bytes) for row in range(ROWS)]
    (tmp_path / "input.hex").write_text(b"".join(rows).hex("\n"))
    sizes = {"count": ROWS * in_c.input_bytes, "result_bits": 8 * in_c.result_bytes, "rows": ROWS}
    (tmp_path / "bench.v").write_text(BENCH.format(**sizes))
    # Icarus warns if the result's port has another width.
    printed = run_icarus(tmp_path / "bench.v", core.verilog).stdout
    of_core = [int(line) for line in printed.splitlines() if line.isdigit()]
    (of_c,) = results_of([in_c], [rows])
    assert [int.from_bytes(each, "little") for each in of_c] == of_core
    assert len(set(of_core)) > 1
