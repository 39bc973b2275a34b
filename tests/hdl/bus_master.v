// Drives a core's bus as fast as the rules allow. test_driver.py sends a letter and two numbers for
// each step, and gets back a word and `irq`. Time passes only within a step.
module master;
  localparam STDIN = 32'h8000_0000;
  reg clock = 0, reset = 1, selected = 0, writing = 0, sck = 0, mosi = 0;
  reg [7:0] letter;
  reg [31:0] a, b, word;
  integer reset_after = 0, reset_for = 2, i;
  wire [31:0] data;
  wire irq, answered, miso;

  always #50 clock = !clock;
  always @(posedge clock) begin
    if (reset_after) reset_after <= reset_after - 1;
    else if (reset_for) reset_for <= reset_for - 1;
    reset <= !reset_after && reset_for;
  end

`ifdef spi
  threshnet core (
    .aclk(clock), .aresetn(!reset), .irq(irq),
    .spi_sck(sck), .spi_cs_n(!selected), .spi_mosi(mosi), .spi_miso(miso)
  );
`elsif wishbone
  threshnet core (
    .wb_clk_i(clock), .wb_rst_i(reset), .irq(irq), .wb_adr_i(a[11:2]), .wb_dat_i(b),
    .wb_dat_o(data), .wb_sel_i(4'hf), .wb_we_i(writing), .wb_cyc_i(selected),
    .wb_stb_i(selected), .wb_ack_o(answered)
  );
`else
  wire written, read;
  wire offered = selected && !answered;
  assign answered = written || read;
  threshnet core (
    .aclk(clock), .aresetn(!reset), .irq(irq),
    .s_axi_awaddr(a[11:0]), .s_axi_awprot(3'd0), .s_axi_awvalid(offered && writing),
    .s_axi_wdata(b), .s_axi_wstrb(4'hf), .s_axi_wvalid(offered && writing),
    .s_axi_bvalid(written), .s_axi_bready(1'b1),
    .s_axi_araddr(a[11:0]), .s_axi_arprot(3'd0), .s_axi_arvalid(offered && !writing),
    .s_axi_rdata(data), .s_axi_rvalid(read), .s_axi_rready(1'b1)
  );
`endif

  initial begin
    repeat (6) @(negedge clock);
    while ($fscanf(STDIN, " %c %h %h", letter, a, b) == 3) begin
      word = 0;
      case (letter)
        "r", "w": begin  // Read address a, or write b to it.
          {selected, writing} = {1'b1, letter == "w"};
          @(posedge clock);
          while (!answered) @(posedge clock);
          if (!writing) word = data;
          #1 selected = 0;
        end
        "s": begin  // Exchange the byte a on SPI, whose clock drifts. If b, the frame ends.
          selected = 1;
          for (i = 7; i >= 0; i = i - 1) begin
            mosi = a[i];
            #51 {sck, word[i]} = {1'b1, miso};
            #50 sck = 0;
          end
          if (b) begin
            #1 selected = 0;
            #1;
          end
        end
        "x": {reset_after, reset_for} = {a, b};  // After a clocks, hold the reset pin for b.
        "i": repeat (a) @(negedge clock);
      endcase
      $display("%h %b", word, irq);
      $fflush;
    end
    $finish;
  end
endmodule
