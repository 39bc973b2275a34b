"""Verilog that a simulator and Yosys may read differently is refused before a proof."""

import pytest

from threshnet.hdl import prove
from threshnet.hdl.proof.dialect import plain_verilog
from threshnet.sim import InputError, Layer, Network

CLOCKED = "always @(posedge c) q <= d;"


@pytest.mark.parametrize(
    ("code", "found"),
    [
        ("`ifdef SYNTHESIS", "`ifdef"),
        ("`ifndef YOSYS", "`ifndef"),
        ('`include "other.v"', "`include"),
        ("`define NOT(a) ~a", "`define"),
        ("assign y = `ONE;", "`ONE"),
        ("`default_nettype wor", "`default_nettype"),
        ("// synthesis translate_off", "// synthesis translate_off"),
        ("/*synopsys\ttranslate_off*/", "/*synopsys translate_off*/"),
        ("// pragma translate_off", "// pragma translate_off"),
        ("case (a) // synopsys full_case", "// synopsys full_case"),
        ("/* verilator public */", "/* verilator public */"),
        ("(* keep, parallel_case *) case (a)", "(* keep, parallel_case *)"),
        ("(* blackbox *)", "(* blackbox *)"),
        ("assign #1 y = a;", "#"),
        ("assign #(1) y = a;", "#"),
        ("wire [1:0] #(1) y = a;", "#"),
        ("wire signed #(1) y = a;", "#"),
        ("always @* y = #(1) a;", "#"),
        ("always @* begin : name #(1) y = a; end", "#"),
        ("initial y = 1;", "initial"),
        ("always @* force y = 1;", "force"),
        ("defparam lut.INIT = 0;", "defparam"),
        ("tri1 y;", "tri1"),
        ("assign inner.y = 1;", "r.y"),
        ("always @* if (a) $finish;", "$finish"),
        ("assign y = $random;", "$random"),
        ("always @(a) y = a & b;", "@"),
        ("always @(a) begin y[0] = a; z = y[1]; end", "@"),
        ("always @(a[0]) y = a;", "@"),
        (f"{CLOCKED} always @(a) c = a;", "@"),
        ("function f(input a); f = a & b; endfunction", "b"),
        ("assign y = a;\0", "\\x00"),
        (f"{CLOCKED} always @* c = aclk;", "@*"),
        ("always @(posedge c) begin q <= d; r = q; end", "="),
        ("wire \\a//b ;", "\\\\a//b"),
    ],
)
def test_what_is_refused(code, found):
    with pytest.raises(InputError) as error:
        plain_verilog(f"/* one\ntwo */ module m;\n{code}\nendmodule\n")
    assert f"line 3: simulation and synthesis may differ on '{found}', so" in str(error.value)


def test_conditional_code_is_not_proved_for_one_of_its_branches(tmp_path):
    path = tmp_path / "two.v"
    branches = "`ifdef SYNTHESIS\nassign y = x;\n`else\nassign y = ~x;\n`endif"
    path.write_text(f"module threshnet(input x, output y);\n{branches}\nendmodule\n")
    with pytest.raises(InputError, match=r"two\.v, line 2: .* '`ifdef', .* as `iverilog -E` does$"):
        prove(Network([Layer([[1]], [0])]), verilog=path)


def test_what_a_macro_stands_for_is_checked():
    with pytest.raises(InputError, match=r"line 3: .* differ on '#'"):
        plain_verilog("`define WAIT #1\n`define LATE `WAIT\nassign `LATE y = a;")


def test_plain_macros_and_a_complete_list_are_proved(tmp_path):
    (path := tmp_path / "listed.v").write_text(
        """
        `define N 7
        `define HALF (`N / 2) // Rounded down.
        module threshnet(input [`N-1:0] x, output reg y);
          integer i, total;
          always @(x) begin : count
            total = 0;
            for (i = 0; i < `N; i = i + 1) total = total + x[i];
            y = total > `HALF;
          end
        endmodule
        """
    )
    assert prove(Network([Layer([[1] * 7], [0])]), verilog=path).proved


def test_ordinary_verilog_is_proved(tmp_path):
    (path := tmp_path / "plain.v").write_text(
        """
        `timescale 1ns / 1ps
        `default_nettype none
        // Neither `ifdef, #1 nor $finish is code here, nor is */ force, nor is é.
        module count #(parameter N = 3) (input wire [N-1:0] x, output reg [3:0] total);
          function [3:0] ones(input [N-1:0] bits);
            integer i;
            begin
              ones = 4'h0;
              for (i = 0; i < N; i = i + 1) ones = ones + bits[i];
            end
          endfunction
          always @(*) total = ones(x);
        endmodule
        (* src = "a.v:1.2 *) `x" *)
        module threshnet(input wire [6:0] x, output wire y);
          wire [3:0] \\the.total ;
          count #(.N(7)) counter (.x(x), .total(\\the.total ));
          assign y = $unsigned(\\the.total ) / 4;
        endmodule
        """,
        encoding="utf-8",
    )
    assert prove(Network([Layer([[1] * 7], [0])]), verilog=path).proved
    assert not prove(Network([Layer([[1] * 7], [2])]), verilog=path).proved
