// A PicoRV32 with 128 KiB of RAM that never keeps it waiting, and a core on Wishbone at 0x1000_0000.
// A word that is written to 0x2000_0000 is printed, after the count of clocks.
`timescale 1ns / 1ps
module soc;
  reg clock = 0;
  reg [63:0] clocks = 0;
  reg [31:0] ram[0:32767], from_ram;
  wire reset = clocks < 4;
  wire trap, valid, ack, writes_next;
  wire [31:0] address, written, from_core, next_address, next_written;
  wire [3:0] strobes, next_strobes;
  wire at_core = address[29:28] == 1;
  integer i;

  picorv32 #(
    .BARREL_SHIFTER(1), .ENABLE_FAST_MUL(1), .ENABLE_DIV(1), .STACKADDR(32'h2_0000)
  ) cpu (
    .clk(clock), .resetn(!reset), .trap(trap),
    .mem_valid(valid), .mem_ready(!at_core || ack), .mem_addr(address), .mem_wdata(written),
    .mem_wstrb(strobes), .mem_rdata(at_core ? from_core : from_ram),
    .mem_la_write(writes_next), .mem_la_addr(next_address), .mem_la_wdata(next_written),
    .mem_la_wstrb(next_strobes),
    .pcpi_wr(1'b0), .pcpi_rd(32'd0), .pcpi_wait(1'b0), .pcpi_ready(1'b0), .irq(32'd0)
  );

  net core (
    .wb_clk_i(clock), .wb_rst_i(reset), .wb_adr_i(address[11:2]), .wb_dat_i(written),
    .wb_dat_o(from_core), .wb_sel_i(strobes), .wb_we_i(strobes != 0),
    .wb_cyc_i(valid && at_core), .wb_stb_i(valid && at_core), .wb_ack_o(ack)
  );

  initial $readmemh("program.hex", ram);
  always #5 clock = !clock;
  always @(posedge clock) begin
    clocks <= clocks + 1;
    from_ram <= ram[next_address[16:2]];
    for (i = 0; i < 4; i = i + 1)
      if (writes_next && next_address[29:28] == 0 && next_strobes[i])
        ram[next_address[16:2]][8*i+:8] <= next_written[8*i+:8];
    if (!reset && writes_next && next_address[29:28] == 2)
      $display("word %0d %0d", clocks, next_written);
    if (!reset && trap) $finish;
  end
endmodule
