// Network 0c1dbf1d, written by threshnet from an Amaranth design.
// The data sheet beside this file describes the ports. `cosim` reads the next line.
// threshnet: {"shape": [11, 4, 3], "output": "argmax", "options": {"arch": "pipelined", "target": "generic", "name": "threshnet", "stream_width": 8}}

/* verilator lint_save */
/* verilator lint_off WIDTH */
/* verilator lint_off UNUSED */
/* verilator lint_off DECLFILENAME */
/* verilator lint_off TIMESCALEMOD */

module threshnet(aclk, aresetn, s_axis_tdata, s_axis_tvalid, s_axis_tready, s_axis_tlast, m_axis_tdata, m_axis_tvalid, m_axis_tready, m_axis_tlast);
  input aclk;
  wire aclk;
  input aresetn;
  wire aresetn;
  input [7:0] s_axis_tdata;
  wire [7:0] s_axis_tdata;
  input s_axis_tvalid;
  wire s_axis_tvalid;
  output s_axis_tready;
  wire s_axis_tready;
  input s_axis_tlast;
  wire s_axis_tlast;
  output [7:0] m_axis_tdata;
  wire [7:0] m_axis_tdata;
  output m_axis_tvalid;
  wire m_axis_tvalid;
  input m_axis_tready;
  wire m_axis_tready;
  output m_axis_tlast;
  wire m_axis_tlast;
  wire clk;
  wire [11:0] core_i_payload;
  wire core_i_ready;
  wire core_i_valid;
  wire [2:0] core_o_payload;
  wire core_o_ready;
  wire core_o_valid;
  wire [8:0] gather_i_payload;
  wire gather_i_ready;
  wire gather_i_valid;
  wire [11:0] gather_o_payload;
  wire gather_o_ready;
  wire gather_o_valid;
  wire rst;
  assign rst = ~ aresetn;
  threshnet__core core (
    .clk(aclk),
    .i_payload(core_i_payload),
    .i_ready(gather_o_ready),
    .i_valid(core_i_valid),
    .o_payload(core_o_payload),
    .o_ready(m_axis_tready),
    .o_valid(m_axis_tvalid),
    .rst(rst)
  );
  threshnet__gather gather (
    .clk(aclk),
    .i_payload({ s_axis_tlast, s_axis_tdata }),
    .i_ready(s_axis_tready),
    .i_valid(s_axis_tvalid),
    .o_payload(core_i_payload),
    .o_ready(gather_o_ready),
    .o_valid(core_i_valid),
    .rst(rst)
  );
  assign clk = aclk;
  assign core_o_valid = m_axis_tvalid;
  assign core_o_ready = m_axis_tready;
  assign gather_o_payload = core_i_payload;
  assign core_i_ready = gather_o_ready;
  assign gather_o_valid = core_i_valid;
  assign gather_i_payload = { s_axis_tlast, s_axis_tdata };
  assign gather_i_valid = s_axis_tvalid;
  assign gather_i_ready = s_axis_tready;
  assign m_axis_tdata = { 6'h00, core_o_payload[1:0] };
  assign m_axis_tlast = core_o_payload[2];
endmodule

module threshnet__argmax(clk, rst, advance, scores, winner);
  input clk;
  wire clk;
  input rst;
  wire rst;
  input advance;
  wire advance;
  input [14:0] scores;
  wire [14:0] scores;
  output [1:0] winner;
  wire [1:0] winner;
  wire [4:0] _00_;
  wire [4:0] _01_;
  wire [4:0] _02_;
  wire [4:0] _03_;
  wire [4:0] _04_;
  wire [1:0] _05_;
  wire [1:0] _06_;
  wire signed [4:0] round0_match0_score;
  wire [1:0] round0_match0_unit;
  wire round0_match0_upset;
  wire signed [4:0] round1_match0_score;
  wire [1:0] round1_match0_unit;
  wire round1_match0_upset;
  reg signed [4:0] stage4_score0 = 5'h00;
  reg signed [4:0] stage4_score1 = 5'h00;
  reg signed [4:0] stage4_score2 = 5'h00;
  reg signed [4:0] stage5_score0 = 5'h00;
  reg signed [4:0] stage5_score1 = 5'h00;
  reg [1:0] stage5_unit0 = 2'h0;
  reg [1:0] stage5_unit1 = 2'h0;
  assign _02_ = advance ? scores[9:5] : stage4_score2;
  assign _03_ = advance ? round0_match0_score : stage5_score0;
  assign _04_ = advance ? stage4_score2 : stage5_score1;
  assign _05_ = advance ? round0_match0_unit : stage5_unit0;
  assign _06_ = advance ? 2'h1 : stage5_unit1;
  assign round0_match0_upset = $signed(stage4_score1) > $signed(stage4_score0);
  assign round0_match0_score = round0_match0_upset ? stage4_score1 : stage4_score0;
  assign round0_match0_unit = round0_match0_upset ? 2'h0 : 2'h2;
  assign round1_match0_upset = $signed(stage5_score1) > $signed(stage5_score0);
  assign round1_match0_score = round1_match0_upset ? stage5_score1 : stage5_score0;
  assign winner = round1_match0_upset ? stage5_unit1 : stage5_unit0;
  always @(posedge clk)
    stage4_score0 <= _00_;
  always @(posedge clk)
    stage4_score1 <= _01_;
  always @(posedge clk)
    stage4_score2 <= _02_;
  always @(posedge clk)
    stage5_score0 <= _03_;
  always @(posedge clk)
    stage5_score1 <= _04_;
  always @(posedge clk)
    stage5_unit0 <= _05_;
  always @(posedge clk)
    stage5_unit1 <= _06_;
  assign _00_ = advance ? scores[14:10] : stage4_score0;
  assign _01_ = advance ? scores[4:0] : stage4_score1;
  assign round1_match0_unit = winner;
endmodule

module threshnet__core(clk, rst, i_payload, i_valid, i_ready, o_payload, o_valid, o_ready);
  input clk;
  wire clk;
  input rst;
  wire rst;
  input [11:0] i_payload;
  wire [11:0] i_payload;
  input i_valid;
  wire i_valid;
  output i_ready;
  reg i_ready = 1'h0;
  output [2:0] o_payload;
  wire [2:0] o_payload;
  output o_valid;
  wire o_valid;
  input o_ready;
  wire o_ready;
  wire [1:0] _00_;
  wire _01_;
  wire _02_;
  wire _03_;
  wire _04_;
  wire _05_;
  wire [5:0] _06_;
  wire _07_;
  wire _08_;
  wire _09_;
  wire _10_;
  wire _11_;
  wire _12_;
  wire _13_;
  wire _14_;
  wire [5:0] _15_;
  wire [2:0] _16_;
  wire _17_;
  wire _18_;
  wire _19_;
  wire _20_;
  wire [5:0] _21_;
  wire _22_;
  wire advance;
  wire argmax_advance;
  wire [14:0] argmax_scores;
  wire [1:0] argmax_winner;
  wire layer0_advance;
  wire layer0_done;
  wire [3:0] layer0_out;
  wire [10:0] layer0_x;
  wire [3:0] layer0_y;
  wire layer1_advance;
  wire layer1_done;
  wire [14:0] layer1_out;
  wire [3:0] layer1_x;
  wire [14:0] layer1_y;
  reg [5:0] occupied = 6'h00;
  wire [2:0] offered;
  reg [1:0] result_stage6 = 2'h0;
  reg sideband_stage1 = 1'h0;
  reg sideband_stage2 = 1'h0;
  reg sideband_stage3 = 1'h0;
  reg sideband_stage4 = 1'h0;
  reg sideband_stage5 = 1'h0;
  reg sideband_stage6 = 1'h0;
  reg [2:0] spare = 3'h0;
  reg spare_full = 1'h0;
  assign layer0_done = occupied[1] & i_ready;
  assign layer1_done = occupied[2] & i_ready;
  assign o_payload = spare_full ? spare : { sideband_stage6, result_stage6 };
  assign o_valid = spare_full | occupied[5];
  assign _00_ = i_ready ? argmax_winner : result_stage6;
  assign _09_ = i_ready ? i_payload[11] : sideband_stage1;
  assign _10_ = i_ready ? sideband_stage1 : sideband_stage2;
  assign _11_ = i_ready ? sideband_stage2 : sideband_stage3;
  assign _12_ = i_ready ? sideband_stage3 : sideband_stage4;
  assign _13_ = i_ready ? sideband_stage4 : sideband_stage5;
  assign _14_ = i_ready ? sideband_stage5 : sideband_stage6;
  assign _15_ = i_ready ? { occupied[4:0], i_valid } : occupied;
  assign _16_ = i_ready ? { sideband_stage6, result_stage6 } : spare;
  assign _01_ = ~ o_ready;
  assign _02_ = o_valid & _01_;
  assign _03_ = ~ o_ready;
  assign _04_ = o_valid & _03_;
  assign _05_ = ~ _04_;
  always @(posedge clk)
    result_stage6 <= _00_;
  always @(posedge clk)
    sideband_stage1 <= _09_;
  always @(posedge clk)
    sideband_stage2 <= _10_;
  always @(posedge clk)
    sideband_stage3 <= _11_;
  always @(posedge clk)
    sideband_stage4 <= _12_;
  always @(posedge clk)
    sideband_stage5 <= _13_;
  always @(posedge clk)
    sideband_stage6 <= _14_;
  always @(posedge clk)
    occupied <= _06_;
  always @(posedge clk)
    spare <= _16_;
  always @(posedge clk)
    spare_full <= _07_;
  always @(posedge clk)
    i_ready <= _08_;
  assign _17_ = _18_ ? 1'h0 : _05_;
  assign _19_ = _20_ ? 1'h0 : _02_;
  assign _21_ = _22_ ? 6'h00 : _15_;
  threshnet__argmax argmax (
    .advance(i_ready),
    .clk(clk),
    .rst(rst),
    .scores(layer1_out),
    .winner(argmax_winner)
  );
  threshnet__layer0 layer0 (
    .advance(i_ready),
    .clk(clk),
    .rst(rst),
    .x(i_payload[10:0]),
    .y(layer0_out)
  );
  threshnet__layer1 layer1 (
    .advance(i_ready),
    .clk(clk),
    .rst(rst),
    .x(layer0_out),
    .y(layer1_out)
  );
  assign advance = i_ready;
  assign layer0_advance = i_ready;
  assign layer0_x = i_payload[10:0];
  assign layer0_y = layer0_out;
  assign layer1_advance = i_ready;
  assign layer1_x = layer0_out;
  assign layer1_y = layer1_out;
  assign argmax_advance = i_ready;
  assign argmax_scores = layer1_out;
  assign offered = o_payload;
  assign _18_ = rst;
  assign _08_ = _17_;
  assign _20_ = rst;
  assign _07_ = _19_;
  assign _22_ = rst;
  assign _06_ = _21_;
endmodule

module threshnet__gather(clk, rst, i_payload, i_valid, i_ready, o_payload, o_valid, o_ready);
  input clk;
  wire clk;
  input rst;
  wire rst;
  input [8:0] i_payload;
  wire [8:0] i_payload;
  input i_valid;
  wire i_valid;
  output i_ready;
  wire i_ready;
  output [11:0] o_payload;
  wire [11:0] o_payload;
  output o_valid;
  reg o_valid = 1'h0;
  input o_ready;
  wire o_ready;
  wire [2:0] _00_;
  wire _01_;
  wire _02_;
  wire _03_;
  wire [1:0] _04_;
  wire [7:0] _05_;
  wire [2:0] _06_;
  wire _07_;
  wire _08_;
  wire _09_;
  wire _10_;
  wire _11_;
  wire [7:0] _12_;
  wire _13_;
  wire _14_;
  wire _15_;
  wire _16_;
  wire _17_;
  wire _18_;
  wire _19_;
  wire _20_;
  wire _21_;
  wire _22_;
  wire _23_;
  wire _24_;
  wire [2:0] _25_;
  wire _26_;
  wire _27_;
  wire _28_;
  wire _29_;
  wire [7:0] _30_;
  wire _31_;
  wire [1:0] _32_;
  wire _33_;
  wire [1:0] _34_;
  wire _35_;
  wire [1:0] _36_;
  reg [7:0] piece0 = 8'h00;
  reg [2:0] piece1 = 3'h0;
  reg [1:0] position = 2'h1;
  reg running = 1'h0;
  wire taken;
  reg vector_last = 1'h0;
  assign _00_ = position << 1'h1;
  assign _07_ = i_payload[8] | position[1];
  assign _08_ = position[0] | position[0];
  assign _09_ = taken & _08_;
  assign _10_ = position[0] | position[1];
  assign _11_ = taken & _10_;
  assign _12_ = position[0] ? 8'h00 : i_payload[7:0];
  assign _13_ = ~ o_valid;
  assign _14_ = _13_ | o_ready;
  assign i_ready = running & _14_;
  assign taken = i_valid & i_ready;
  always @(posedge clk)
    running <= _01_;
  always @(posedge clk)
    o_valid <= _02_;
  always @(posedge clk)
    vector_last <= _03_;
  always @(posedge clk)
    position <= _04_;
  always @(posedge clk)
    piece0 <= _05_;
  always @(posedge clk)
    piece1 <= _06_;
  assign _25_ = _29_ ? _12_[2:0] : piece1;
  assign _16_ = _17_ ? i_payload[8] : vector_last;
  assign _18_ = _19_ ? 1'h0 : o_valid;
  assign _20_ = _21_ ? 1'h1 : _18_;
  assign _22_ = _23_ ? _20_ : _18_;
  assign _24_ = _26_ ? 1'h0 : _22_;
  assign _27_ = _28_ ? 1'h0 : 1'h1;
  assign _30_ = _31_ ? i_payload[7:0] : piece0;
  assign _32_ = _33_ ? 2'h1 : _00_[1:0];
  assign _34_ = _35_ ? _32_ : position;
  assign _36_ = _15_ ? 2'h1 : _34_;
  assign o_payload = { vector_last, piece1, piece0 };
  assign _29_ = _11_;
  assign _06_ = _25_;
  assign _31_ = _09_;
  assign _05_ = _30_;
  assign _33_ = _07_;
  assign _35_ = taken;
  assign _15_ = rst;
  assign _04_ = _36_;
  assign _17_ = taken;
  assign _03_ = _16_;
  assign _19_ = o_ready;
  assign _21_ = _07_;
  assign _23_ = taken;
  assign _26_ = rst;
  assign _02_ = _24_;
  assign _28_ = rst;
  assign _01_ = _27_;
endmodule

module threshnet__layer0(clk, rst, advance, x, y);
  input clk;
  wire clk;
  input rst;
  wire rst;
  input advance;
  wire advance;
  input [10:0] x;
  wire [10:0] x;
  output [3:0] y;
  wire [3:0] y;
  wire _000_;
  wire _001_;
  wire _002_;
  wire [1:0] _003_;
  wire _004_;
  wire [1:0] _005_;
  wire [2:0] _006_;
  wire [1:0] _007_;
  wire _008_;
  wire _009_;
  wire _010_;
  wire _011_;
  wire _012_;
  wire [4:0] _013_;
  wire _014_;
  wire _015_;
  wire [1:0] _016_;
  wire _017_;
  wire [1:0] _018_;
  wire _019_;
  wire _020_;
  wire [4:0] _021_;
  wire _022_;
  wire [1:0] _023_;
  wire [4:0] _024_;
  wire _025_;
  wire _026_;
  wire [4:0] _027_;
  wire _028_;
  wire _029_;
  wire _030_;
  wire _031_;
  wire _032_;
  wire [1:0] _033_;
  wire _034_;
  wire _035_;
  wire _036_;
  wire _037_;
  wire _038_;
  wire _039_;
  wire _040_;
  wire _041_;
  wire _042_;
  wire _043_;
  wire _044_;
  wire _045_;
  wire _046_;
  wire _047_;
  wire _048_;
  wire _049_;
  wire [1:0] _050_;
  wire _051_;
  wire [1:0] _052_;
  wire [2:0] _053_;
  wire [3:0] distance_add0;
  reg distance_add0_0_stage1 = 1'h0;
  reg distance_add0_0_stage2 = 1'h0;
  reg distance_add0_2_stage1 = 1'h0;
  wire [2:0] distance_add1;
  reg distance_add1_0_stage1 = 1'h0;
  reg distance_add1_1_stage1 = 1'h0;
  wire [1:0] distance_add2;
  reg distance_add2_1_stage2 = 1'h0;
  wire [2:0] shared_add0;
  reg shared_add0_0_stage1 = 1'h0;
  reg shared_add0_1_stage1 = 1'h0;
  wire [2:0] shared_add1;
  reg shared_add1_0_stage1 = 1'h0;
  reg shared_add1_1_stage1 = 1'h0;
  wire unit0_compare0;
  reg unit0_compare0_stage2 = 1'h0;
  wire [2:0] unit1_add0;
  reg unit1_add0_0_stage2 = 1'h0;
  wire [2:0] unit1_add1;
  reg unit1_add1_0_stage2 = 1'h0;
  reg unit1_add1_1_stage2 = 1'h0;
  wire unit1_compare0;
  wire [2:0] unit2_add0;
  wire unit2_compare0;
  reg unit2_compare0_stage2 = 1'h0;
  wire unit3_compare0;
  reg unit3_compare0_stage2 = 1'h0;
  reg x_10_stage1 = 1'h0;
  reg x_1_stage1 = 1'h0;
  reg x_4_stage1 = 1'h0;
  reg x_9_stage1 = 1'h0;
  assign unit3_compare0 = _027_ >= 4'h8;
  assign _028_ = advance ? distance_add0[2] : distance_add0_2_stage1;
  assign _029_ = advance ? distance_add1[1] : distance_add1_1_stage1;
  assign _030_ = advance ? distance_add0[0] : distance_add0_0_stage1;
  assign _031_ = advance ? distance_add1[0] : distance_add1_0_stage1;
  assign _032_ = advance ? x[4] : x_4_stage1;
  assign _034_ = advance ? x[10] : x_10_stage1;
  assign _035_ = advance ? shared_add0[0] : shared_add0_0_stage1;
  assign _036_ = advance ? shared_add0[1] : shared_add0_1_stage1;
  assign _037_ = advance ? distance_add0_0_stage1 : distance_add0_0_stage2;
  assign _038_ = advance ? unit1_add0[0] : unit1_add0_0_stage2;
  assign _039_ = advance ? unit1_add1[0] : unit1_add1_0_stage2;
  assign _040_ = advance ? distance_add2[1] : distance_add2_1_stage2;
  assign _041_ = advance ? unit1_add1[1] : unit1_add1_1_stage2;
  assign _042_ = advance ? x[1] : x_1_stage1;
  assign _043_ = advance ? x[9] : x_9_stage1;
  assign _045_ = advance ? shared_add1[0] : shared_add1_0_stage1;
  assign _046_ = advance ? shared_add1[1] : shared_add1_1_stage1;
  assign _047_ = advance ? unit0_compare0 : unit0_compare0_stage2;
  assign _048_ = advance ? unit2_compare0 : unit2_compare0_stage2;
  assign _049_ = advance ? unit3_compare0 : unit3_compare0_stage2;
  always @(posedge clk)
    distance_add0_2_stage1 <= _028_;
  always @(posedge clk)
    distance_add1_1_stage1 <= _029_;
  always @(posedge clk)
    distance_add0_0_stage1 <= _030_;
  always @(posedge clk)
    distance_add1_0_stage1 <= _031_;
  always @(posedge clk)
    x_4_stage1 <= _032_;
  always @(posedge clk)
    x_10_stage1 <= _034_;
  always @(posedge clk)
    shared_add0_0_stage1 <= _035_;
  always @(posedge clk)
    shared_add0_1_stage1 <= _036_;
  always @(posedge clk)
    distance_add0_0_stage2 <= _037_;
  always @(posedge clk)
    unit1_add0_0_stage2 <= _038_;
  always @(posedge clk)
    unit1_add1_0_stage2 <= _039_;
  always @(posedge clk)
    distance_add2_1_stage2 <= _040_;
  always @(posedge clk)
    unit1_add1_1_stage2 <= _041_;
  always @(posedge clk)
    x_1_stage1 <= _042_;
  always @(posedge clk)
    x_9_stage1 <= _043_;
  always @(posedge clk)
    shared_add1_0_stage1 <= _045_;
  always @(posedge clk)
    shared_add1_1_stage1 <= _046_;
  always @(posedge clk)
    unit0_compare0_stage2 <= _047_;
  always @(posedge clk)
    unit2_compare0_stage2 <= _048_;
  always @(posedge clk)
    unit3_compare0_stage2 <= _049_;
  assign _000_ = ~ x[8];
  assign _011_ = ~ x[0];
  assign _022_ = ~ x[1];
  assign _033_ = _011_ + _022_;
  assign shared_add0 = _000_ + _033_;
  assign _044_ = ~ x[3];
  assign _050_ = _044_ + x[5];
  assign shared_add1 = x[7] + _050_;
  assign _051_ = ~ x[2];
  assign _052_ = _051_ + x[4];
  assign _053_ = shared_add1[0] + _052_;
  assign _001_ = ~ x[6];
  assign _002_ = ~ x[9];
  assign _003_ = _001_ + _002_;
  assign _004_ = ~ x[10];
  assign _005_ = _004_ + shared_add0[0];
  assign _006_ = _003_ + _005_;
  assign distance_add0 = _053_ + _006_;
  assign _007_ = shared_add0[1] + shared_add1[1];
  assign distance_add1 = distance_add0[1] + _007_;
  assign distance_add2 = distance_add0_2_stage1 + distance_add1_1_stage1;
  assign _008_ = ~ distance_add0_0_stage1;
  assign _009_ = ~ distance_add1_0_stage1;
  assign _010_ = ~ distance_add2[0];
  assign _012_ = ~ distance_add2[1];
  assign _013_ = { _012_, _010_, _009_, _008_ } + { x_4_stage1, 1'h0 };
  assign unit0_compare0 = _013_ >= 4'hb;
  assign _014_ = ~ distance_add1_0_stage1;
  assign _015_ = ~ x_10_stage1;
  assign _016_ = _015_ + shared_add0_0_stage1;
  assign unit1_add0 = _014_ + _016_;
  assign _017_ = ~ distance_add2[0];
  assign _018_ = shared_add0_1_stage1 + _017_;
  assign unit1_add1 = unit1_add0[1] + _018_;
  assign _019_ = ~ distance_add0_0_stage2;
  assign _020_ = ~ distance_add2_1_stage2;
  assign _021_ = { _020_, unit1_add1_0_stage2, unit1_add0_0_stage2, _019_ } + { unit1_add1_1_stage2, 3'h0 };
  assign unit1_compare0 = _021_ >= 4'he;
  assign _023_ = x_1_stage1 + x_9_stage1;
  assign unit2_add0 = distance_add1_0_stage1 + _023_;
  assign _024_ = { distance_add2, unit2_add0[0], distance_add0_0_stage1 } + { unit2_add0[1], 2'h0 };
  assign unit2_compare0 = _024_ >= 4'h8;
  assign _025_ = ~ shared_add1_0_stage1;
  assign _026_ = ~ shared_add1_1_stage1;
  assign _027_ = { distance_add2, distance_add1_0_stage1, distance_add0_0_stage1 } + { _026_, _025_, 1'h0 };
  assign y = { unit3_compare0_stage2, unit2_compare0_stage2, unit1_compare0, unit0_compare0_stage2 };
endmodule

module threshnet__layer1(clk, rst, advance, x, y);
  input clk;
  wire clk;
  input rst;
  wire rst;
  input advance;
  wire advance;
  input [3:0] x;
  wire [3:0] x;
  output [14:0] y;
  wire [14:0] y;
  wire _00_;
  wire [1:0] _01_;
  wire _02_;
  wire [2:0] _03_;
  wire _04_;
  wire _05_;
  wire _06_;
  wire _07_;
  wire _08_;
  wire _09_;
  wire _10_;
  wire [1:0] _11_;
  wire _12_;
  wire _13_;
  wire _14_;
  wire _15_;
  wire _16_;
  wire [2:0] _17_;
  wire _18_;
  wire _19_;
  wire _20_;
  wire [2:0] _21_;
  wire _22_;
  wire [3:0] unit0_add0;
  wire [2:0] unit0_count_add0;
  reg unit0_count_add0_0_stage3 = 1'h0;
  reg unit0_count_add0_1_stage3 = 1'h0;
  wire [2:0] unit0_count_add1;
  wire [2:0] unit1_add0;
  reg unit1_add0_0_stage3 = 1'h0;
  reg unit1_add0_1_stage3 = 1'h0;
  wire [3:0] unit1_add1;
  wire [3:0] unit2_add0;
  reg x_2_stage3 = 1'h0;
  reg x_3_stage3 = 1'h0;
  assign _00_ = ~ x[0];
  assign _11_ = x[1] + x[2];
  assign unit0_count_add0 = _00_ + _11_;
  assign _16_ = ~ x_3_stage3;
  assign unit0_count_add1 = { unit0_count_add0_1_stage3, _16_ } + unit0_count_add0_0_stage3;
  assign _17_ = unit0_count_add1[2:1] + unit0_count_add1[0];
  assign unit0_add0 = _17_ + 2'h3;
  assign _18_ = ~ unit0_count_add1[1];
  assign _19_ = ~ unit0_count_add1[2];
  assign _20_ = ~ unit0_count_add1[0];
  assign _21_ = { _19_, _18_ } + _20_;
  assign unit2_add0 = _21_ + 1'h1;
  assign _22_ = ~ x[0];
  assign _01_ = x[1] + x[3];
  assign unit1_add0 = _22_ + _01_;
  assign _02_ = ~ x_2_stage3;
  assign _03_ = { unit1_add0_1_stage3, _02_ } + unit1_add0_0_stage3;
  assign unit1_add1 = _03_ + 2'h3;
  assign _04_ = ~ unit0_count_add1[0];
  assign _05_ = ~ unit0_add0[2];
  assign _06_ = ~ unit1_add1[2];
  assign _07_ = ~ unit1_add1[2];
  assign _08_ = ~ unit2_add0[2];
  assign _09_ = advance ? x[3] : x_3_stage3;
  assign _10_ = advance ? unit0_count_add0[0] : unit0_count_add0_0_stage3;
  assign _12_ = advance ? unit0_count_add0[1] : unit0_count_add0_1_stage3;
  assign _13_ = advance ? x[2] : x_2_stage3;
  assign _14_ = advance ? unit1_add0[0] : unit1_add0_0_stage3;
  assign _15_ = advance ? unit1_add0[1] : unit1_add0_1_stage3;
  always @(posedge clk)
    x_3_stage3 <= _09_;
  always @(posedge clk)
    unit0_count_add0_0_stage3 <= _10_;
  always @(posedge clk)
    unit0_count_add0_1_stage3 <= _12_;
  always @(posedge clk)
    x_2_stage3 <= _13_;
  always @(posedge clk)
    unit1_add0_0_stage3 <= _14_;
  always @(posedge clk)
    unit1_add0_1_stage3 <= _15_;
  assign y = { _08_, unit2_add0[1:0], unit0_count_add1[0], 1'h1, _07_, _06_, unit1_add1[1:0], 1'h0, _05_, unit0_add0[1:0], _04_, 1'h0 };
endmodule

/* verilator lint_restore */
