// An SPI flash as configuration leaves it: in deep power-down. It heeds nothing but the command
// to wake, and then nothing that starts within WAKE_NS. flash.hex holds its first BYTES bytes, and
// the rest are erased. Where it does not drive its output, a pull-up does.
module flash #(parameter BYTES = 1, WAKE_NS = 30000) (input cs_n, clk, copi, output reg cipo = 1);
  localparam WAKE = 8'hab, READ = 8'h03;
  reg [7:0] contents[0:BYTES-1];
  initial $readmemh("flash.hex", contents);

  reg is_asleep = 1, is_deaf = 1;
  time woken = 0;
  integer bits = 0;
  reg [31:0] heard = 0;
  reg [23:0] address;
  reg [7:0] octet;

  always @(negedge cs_n) is_deaf = is_asleep || $time < woken + WAKE_NS;

  always @(posedge clk or posedge cs_n)
    if (cs_n) begin
      if (is_asleep && bits == 8 && heard[7:0] == WAKE) begin
        is_asleep = 0;
        woken = $time;
      end
      bits = 0;
    end else begin
      if (bits < 32) heard = {heard[30:0], copi};
      bits = bits + 1;
    end

  always @(negedge clk or posedge cs_n)
    if (cs_n || is_deaf || bits < 32 || heard[31:24] != READ) cipo <= 1;
    else begin
      address = heard[23:0] + (bits - 32) / 8;
      octet = address < BYTES ? contents[address] : 8'hff;
      cipo <= octet[7-bits%8];
    end
endmodule
