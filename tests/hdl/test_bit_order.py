"""The exported ports, driven by Verilog that shares nothing with the generator."""

import numpy as np
import pytest

from threshnet.hdl import export
from threshnet.sim import Layer, Network

from .helpers import run_icarus

INPUTS = 13
# Row i is +1 at i alone. A one-hot input then scores 13 on its own row and 9 on every other.
WHICH_INPUT = Network([Layer(2 * np.eye(INPUTS, dtype=int) - 1, [0] * INPUTS)], "argmax")

STREAMED = """
module bench;
  reg clock = 0, running = 0;
  always #1 clock = !clock;
  initial #8 running = 1;
  integer sent = 0, received = 0;
  // The first vector is all zeros, so that no input of the core has changed yet.
  wire [15:0] vector = sent / BEATS == 0 ? 0 : 16'he000 | 16'd1 << sent / BEATS - 1;
  wire [15:0] beat = vector >> 8 * (sent % BEATS);
  wire ready, valid;
  wire [7:0] result;
  threshnet core(
    .aclk(clock), .aresetn(running), .s_axis_tdata(beat[16 / BEATS - 1:0]),
    .s_axis_tvalid(running), .s_axis_tready(ready), .s_axis_tlast(1'b0),
    .m_axis_tdata(result), .m_axis_tvalid(valid), .m_axis_tready(1'b1), .m_axis_tlast());
  always @(posedge clock) if (running) begin
    if (ready) sent <= sent + 1;
    if (valid !== 1'b0) begin
      $display("%0d", result);
      received = received + 1;
    end
    if (received == 14 || $time > 100000) $finish;
  end
endmodule
"""
COMBINATIONAL = """
module bench;
  reg [12:0] x = 0;
  wire [3:0] y;
  threshnet core(.x(x), .y(y));
  initial repeat (14) begin
    #1 $display("%0d", y);
    x = x == 0 ? 1 : x << 1;
  end
endmodule
"""


@pytest.mark.icarus
@pytest.mark.parametrize(
    ("options", "bench"),
    [
        ({"arch": "combinational"}, COMBINATIONAL),
        ({}, STREAMED.replace("BEATS", "1")),
        ({"stream_width": 8}, STREAMED.replace("BEATS", "2")),
        ({"arch": "folded"}, STREAMED.replace("BEATS", "1")),
        ({"arch": "folded", "stream_width": 8}, STREAMED.replace("BEATS", "2")),
    ],
    ids=lambda value: str(value) if isinstance(value, dict) else "",
)
def test_input_i_is_bit_i_whatever_the_padding_holds(tmp_path, options, bench):
    core = export(WHICH_INPUT, tmp_path, **options).verilog
    (tmp_path / "bench.v").write_text(bench)
    for standard in ("-g2005", "-g2012"):
        run = run_icarus(tmp_path / "bench.v", core, flags=[standard])
        assert run.stdout.split() == [str(index) for index in (0, *range(INPUTS))]
