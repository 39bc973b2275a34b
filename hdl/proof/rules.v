// What a proof asks of a core's streams. Each wire `broken_RULE` must be 0 on every clock that
// follows a reset; streams.py has the rules in words. These modules only watch the core.

// The rules that need no knowledge of the vectors.
module offers #(parameter RESULT = 1, PADDED = 8) (
  input aclk, aresetn, any_ready,
  input [PADDED-1:0] m_axis_tdata,
  input m_axis_tvalid, m_axis_tready, m_axis_tlast,
  output reg was_reset, was_stalled
);
  reg [PADDED:0] previous;
  always @(posedge aclk) begin
    was_reset <= !aresetn;
    was_stalled <= aresetn && m_axis_tvalid && !m_axis_tready;
    previous <= {m_axis_tlast, m_axis_tdata};
  end
  wire broken_reset = was_reset && (any_ready || m_axis_tvalid);
  wire broken_offer = was_stalled && !m_axis_tvalid;
  wire broken_hold = was_stalled && previous != {m_axis_tlast, m_axis_tdata};
  wire broken_padding = m_axis_tvalid && m_axis_tdata >> RESULT != 0;
endmodule

// `vector` is `so_far` with the beat `data` put at its `place`, which is one-hot.
// The first beat clears the rest, so a vector that ends early is filled up with 0 bits.
module insert #(parameter INPUTS = 1, BEAT = 8, BEATS = 1) (
  input [BEATS-1:0] place,
  input [BEAT-1:0] data,
  input [INPUTS-1:0] so_far,
  output [INPUTS-1:0] vector
);
  wire [BEATS*BEAT-1:0] old = so_far, first = data, later;
  genvar k;
  for (k = 0; k < BEATS; k = k + 1) begin : piece
    assign later[k*BEAT +: BEAT] = place[k] ? data : old[k*BEAT +: BEAT];
  end
  assign vector = BEATS == 1 || place[0] ? first : later;
endmodule

// Any core, seen only at its ports. A queue holds what each vector under way is owed.
module ports #(
  parameter INPUTS = 1, BEAT = 8, BEATS = 1, RESULT = 1, PADDED = 8,
  parameter CAPACITY = 1,  // The most vectors that may be under way.
  parameter PATIENCE = 0,  // If not 0, results must equal `answer`, and come within so many clocks.
  parameter LEARNING = 0,  // The sender must hold each beat, and use no reserved operation.
  parameter COUNT = 1,  // Bits in a count of beats.
  parameter BORROWS = 0  // The core's own count is used, and shown to be right.
) (
  input aclk, aresetn,
  input [BEAT-1:0] s_axis_tdata,
  input s_axis_tvalid, s_axis_tready, s_axis_tlast, s_axis_load_tready,
  input [2:0] s_axis_tuser,
  input [PADDED-1:0] m_axis_tdata,
  input m_axis_tvalid, m_axis_tready, m_axis_tlast,
  output [INPUTS-1:0] vector,
  input [RESULT-1:0] answer,  // The model's, for `vector`.
  input [COUNT+1:0] core_now, core_next,  // The core's {filling, running, count of beats}.
  input [COUNT-1:0] skip_to,
  output [COUNT-1:0] core_skipped
);
  wire was_reset, was_stalled;
  offers #(RESULT, PADDED) offers (
    aclk, aresetn, s_axis_tready || s_axis_load_tready,
    m_axis_tdata, m_axis_tvalid, m_axis_tready, m_axis_tlast, was_reset, was_stalled
  );

  // The first beat gives the operation. Only 0 has a result, and those from 4 on take one beat.
  reg [2:0] begun;
  reg [COUNT-1:0] own_count;
  function [COUNT-1:0] taken_so_far(input [COUNT+1:0] core);
    taken_so_far = core[COUNT+1:COUNT] == 2'b01 ? core[COUNT-1:0] : 1'b0;
  endfunction
  wire [COUNT-1:0] count = BORROWS ? taken_so_far(core_now) : own_count;
  wire first = count == 0;
  wire [2:0] operation = first ? s_axis_tuser : begun;
  wire taken = s_axis_tvalid && s_axis_tready;
  wire ends = taken && (s_axis_tlast || count == BEATS - 1 || operation[2]);
  wire [COUNT-1:0] counted = !aresetn || ends ? 1'b0 : count + taken;
  always @(posedge aclk) {own_count, begun} <= {counted, operation};

  localparam OWED = PATIENCE ? RESULT + 1 : 1;
  reg [CAPACITY-1:0] used;  // From the oldest, at place 0.
  reg [CAPACITY*OWED-1:0] owed;
  wire joins = ends && operation == 0;
  wire leaves = m_axis_tvalid && m_axis_tready;
  wire [CAPACITY-1:0] left = leaves ? used >> 1 : used;
  wire [CAPACITY*OWED-1:0] still_owed = leaves ? owed >> OWED : owed;
  wire [OWED-1:0] newest = {answer, s_axis_tlast};
  always @(posedge aclk) used <= !aresetn ? 1'b0 : joins ? {left, 1'b1} : left;
  genvar k;
  for (k = 0; k < CAPACITY; k = k + 1) begin : place
    always @(posedge aclk) owed[k*OWED +: OWED] <= left[k] ? still_owed[k*OWED +: OWED] : newest;
  end

  reg waited, sender_failed;
  reg [BEAT+3:0] waiting;
  wire [BEAT+3:0] beat = {s_axis_tuser, s_axis_tlast, s_axis_tdata};
  wire withdrawn = waited && (!s_axis_tvalid || beat != waiting);
  wire reserved = s_axis_tvalid && first && (s_axis_tuser == 1 || s_axis_tuser > 5);
  wire excused = LEARNING && (sender_failed || withdrawn || reserved);
  always @(posedge aclk) begin
    waited <= aresetn && s_axis_tvalid && !s_axis_tready;
    waiting <= beat;
    sender_failed <= aresetn && excused;
  end

  wire broken_extra = !excused && m_axis_tvalid && !used[0];
  wire broken_last = !excused && m_axis_tvalid && m_axis_tlast != owed[0];
  wire broken_capacity = !excused && aresetn && joins && left[CAPACITY-1];

  // A borrowed count starts at 0 and steps as our own would. It may then skip ahead, which only
  // adds behaviour, and spares the model checker from stepping through a long vector.
  wire broken_count =
    BORROWS && (was_reset && !first || !excused && taken_so_far(core_next) != counted);
  wire skips = core_next[COUNT-1:0] == 1 && skip_to > 1 && skip_to < BEATS - 1;
  assign core_skipped = skips ? skip_to : core_next[COUNT-1:0];

  if (PATIENCE) begin : answers
    reg [PATIENCE-1:0] silent, unready;
    reg [INPUTS-1:0] so_far;
    wire [BEATS-1:0] place = 1'b1 << count;
    insert #(INPUTS, BEAT, BEATS) insert (place, s_axis_tdata, so_far, vector);
    always @(posedge aclk) begin
      if (taken) so_far <= vector;
      silent <= aresetn && used[0] && !m_axis_tvalid ? {silent, 1'b1} : 1'b0;
      unready <= aresetn && !used[0] && !s_axis_tready ? {unready, 1'b1} : 1'b0;
    end
    wire broken_answer = m_axis_tvalid && m_axis_tdata[RESULT-1:0] != owed[RESULT:1];
    wire broken_lost = silent[PATIENCE-1];
    wire broken_stuck = unready[PATIENCE-1];
  end else assign vector = 0;
endmodule

// The streams around a pipeline that turns `entering` into `leaving` in DEPTH clocks with
// `advance`. Both have tlast as their top bit. The rules leave a vector just one way to go: it is
// gathered, enters once, and when it leaves it is offered once and held until it is taken.
module pipeline #(
  parameter INPUTS = 1, BEAT = 8, BEATS = 1, RESULT = 1, PADDED = 8, DEPTH = 1,
  parameter HOLDS = 0  // Even a vector of one beat waits in a register.
) (
  input aclk, aresetn,
  input [BEAT-1:0] s_axis_tdata,
  input s_axis_tvalid, s_axis_tready, s_axis_tlast,
  input [PADDED-1:0] m_axis_tdata,
  input m_axis_tvalid, m_axis_tready, m_axis_tlast,
  input advance,
  input [INPUTS:0] entering,
  input [RESULT:0] leaving
);
  wire was_reset, was_stalled;
  offers #(RESULT, PADDED) offers (
    aclk, aresetn, s_axis_tready,
    m_axis_tdata, m_axis_tvalid, m_axis_tready, m_axis_tlast, was_reset, was_stalled
  );
  wire broken_advance = advance != !(was_reset || was_stalled);

  wire taken = s_axis_tvalid && s_axis_tready;
  reg [BEATS-1:0] place;
  wire ends = taken && (s_axis_tlast || BEATS == 1 || place[BEATS-1]);
  always @(posedge aclk) place <= !aresetn || ends ? 1'b1 : taken ? place << 1 : place;
  wire [INPUTS-1:0] vector;
  insert #(INPUTS, BEAT, BEATS) insert (place, s_axis_tdata, entering[INPUTS-1:0], vector);
  wire whole;  // A vector stands at `entering`.
  if (BEATS == 1 && !HOLDS) begin : direct
    assign whole = ends;
    wire broken_ready = s_axis_tready != advance;
    wire broken_entry = whole && entering != {s_axis_tlast, vector};
  end else begin : gathered
    reg waits;
    reg [INPUTS:0] due;
    always @(posedge aclk) begin
      waits <= aresetn && (ends || waits && !advance);
      due <= taken ? {s_axis_tlast, vector} : entering;
    end
    assign whole = waits;
    wire broken_ready = s_axis_tready != (!was_reset && (!waits || advance));
    wire broken_entry = (waits || !place[0]) && entering != due;
  end

  reg [DEPTH-1:0] full;
  always @(posedge aclk) full <= !aresetn ? 1'b0 : advance ? {full, whole} : full;
  wire broken_valid = !was_stalled && m_axis_tvalid != full[DEPTH-1];
  wire broken_exit =
    !was_stalled && m_axis_tvalid && {m_axis_tlast, m_axis_tdata[RESULT-1:0]} != leaving;
endmodule
