"""The result of a proof, and the words that say what it showed and what it did not."""

from dataclasses import dataclass, replace
from typing import Literal

from ...sim import Network
from ...sim.model.layer import value_ends
from ...sim.model.network import bit_count, copies_of
from ...sim.model.ports import input_field, port_field
from ..cores.learning.options import LearningOptions
from ..design.inputs import input_values
from ..lib.options import CoreOptions
from .circuit import OutOfTimeError, ProofGapError
from .streams import RULES, BrokenRuleError, Violation

Method = Literal["sat", "parts", "structure", "simulation", "induction"]
Verdict = Literal["proved", "refuted", "exhausted", "undecided"]
Options = CoreOptions | LearningOptions

_CLAIMS = {
    "answers": "each result is the network's answer to its vector",
    "delivery": "every vector gets its result, unless a reset drops it",
    "order": "results come in order, at most one for each vector, and with its tlast",
    "hold": "a result holds until it is taken",
    "reset": "a reset drops every vector, and nothing is taken or offered in the next clock",
    "padding": "a result's padding is 0",
    "registered": "no output depends on an input within a clock",
    "loading": "images are checked and stored as they should be",
    "encoding": "the raw stage keeps the rules, and hands on each vector once, rightly encoded",
    "learning": "samples are learnt as they should be",
}
_STREAM_RULES = ("order", "hold", "reset", "padding", "registered")


@dataclass(frozen=True)
class Counterexample:
    """An input `x`, as +-1 or integers, with the model's answer and the Verilog's.

    An answer is each unit's +-1, each unit's score, or the class index alone.
    """

    x: tuple[int, ...]
    expected: tuple[int, ...]
    actual: tuple[int, ...]


@dataclass(frozen=True)
class Difference:
    """The first unit that goes wrong, if the layers can be seen; and whether the result does.

    `port` is the counterexample's input as a Verilog number.
    """

    counterexample: Counterexample | None = None
    layer: int | None = None
    unit: int | None = None
    port: str = ""


@dataclass(frozen=True)
class Proof:
    """The outcome of `prove` or `prove_learning`.

    Attributes
    ----------
    proved
        Whether all of `claims` were shown. For a folded or a learning core, "answers" is not one.
    method
        What decided: "sat", "parts", "induction", or "simulation", which proves only if it runs
        every input. "structure" is the failure of a design that is not built as its kind of core.
    statement
        What was proved, what was not and what is trusted, or what went wrong, in words.
    options
        The core's options.
    parts, matches
        In a proof by parts: the adders and comparators checked against the gates, and the matches
        of the argmax's tournament. Otherwise 0.
    layer, unit, part
        Where a proof failed, as far as that is known.
    counterexample
        An input on which the gates and the model were both run and gave different answers.
    verdict
        "proved"; "refuted", with a `counterexample` or a `trace`; "exhausted", if a solver ran out
        of time; or "undecided", if a step failed. After the last two the design may still be right.
    claims, left_out
        What the proof sets out to show, and what else the core promises, by the names that
        docs/verification.md lists.
    rule, trace
        The rule of the streams that the proof failed on. If that refutes the core, `trace` has its
        ports in hexadecimal, for each clock from a reset to the one that breaks the rule.
    """

    proved: bool
    method: Method
    statement: str
    options: Options
    parts: int = 0
    matches: int = 0
    layer: int | None = None
    unit: int | None = None
    part: str | None = None
    counterexample: Counterexample | None = None
    verdict: Verdict = "undecided"
    claims: tuple[str, ...] = ()
    left_out: tuple[str, ...] = ()
    rule: str | None = None
    trace: tuple[dict[str, str], ...] = ()


def _kind(options: Options) -> str:
    return "learning" if isinstance(options, LearningOptions) else options.arch


def _outcome(options: Options, verdict: Verdict, method: Method, statement: str) -> Proof:
    loading = ("loading",) if isinstance(options, CoreOptions) and options.loadable else ()
    claims, left_out = {
        "combinational": (("answers",), ()),
        "pipelined": (("answers", "delivery", *_STREAM_RULES), ()),
        "folded": (_STREAM_RULES, ("answers", "delivery", *loading)),
        "learning": (_STREAM_RULES, ("answers", "delivery", "learning")),
    }[_kind(options)]
    proof = Proof(verdict == "proved", method, statement, options)
    return replace(proof, verdict=verdict, claims=claims, left_out=left_out)


def success(options: Options, method: Method, how: str, network: Network | None = None) -> Proof:
    """`how` says by what steps the claims were shown, and `network` whose answers they cover."""
    proof, kind = _outcome(options, "proved", method, ""), _kind(options)
    module = f"the {kind} module {options.name}"
    raw = options.raw if isinstance(options, CoreOptions) else None
    valid = _valid_vectors(network) if network and not raw else ""
    if network and kind == "combinational":
        if raw:
            values = f"all 2^{port_field(network, raw).bits} values of x"
        else:
            values = f"all {len(input_values(network))}^{bit_count(network)} values of x{valid}"
        claims = f"For {values}, {module} gives the network's answer on y."
        checker = "that solver" if method == "sat" else "threshnet's proof checker"
    else:
        claims = (
            f"Proved{' of the streams alone' * bool(proof.left_out)} for {module}, from any state "
            "and a clock of reset on, for all data, gaps, stalls and further resets: "
            f"{_listed(proof.claims)}."
        )
        if valid:
            claims += f" The answers are those to vectors{valid}."
        checker = "ABC's model checker and threshnet's proof checker"
    if kind == "learning":
        claims += (
            " Only a recall counts as a vector. Order assumes that the sender holds each beat "
            "until it is taken, and uses no reserved operation."
        )
    if proof.left_out:
        how += f" NOT proved: that {_listed(proof.left_out, '; that ')}."
    models = f", its models of the {options.target} primitives" * (options.target != "generic")
    rest = (
        "synthesis, timing and clocked cores" if kind == "combinational" else "synthesis and timing"
    )
    statement = (
        f"{claims} {how} This trusts Yosys's reading of the Verilog{models}"
        f"{' and' if kind == 'combinational' else ','} {checker}. It leaves out {rest}."
    )
    return replace(proof, statement=statement)


def with_stage(proof: Proof, *, is_covered: bool, has_comparators: bool) -> Proof:
    """Add the raw stage to the proof of the core behind it. Its comparators have been checked."""
    checked = "Every code of every raw column was run through the comparators. " * has_comparators
    if not is_covered:
        proof = replace(proof, left_out=(*proof.left_out, "encoding"))
    if proof.trace:  # The stage may never send such traffic.
        reason = f"there is traffic behind the raw stage for which {RULES[str(proof.rule)]}"
        return replace(proof, statement=f"Not proved: {reason}.", verdict="undecided", trace=())
    if not proof.proved:
        return replace(proof, statement=proof.statement.replace("for x =", "for the encoded x ="))
    if is_covered:
        return replace(proof, statement=checked + proof.statement)
    statement = (
        f"{checked}What follows holds behind the raw stage, for the encoded inputs. "
        f"{proof.statement} NOT proved: that {_CLAIMS['encoding']}."
    )
    return replace(proof, statement=statement)


def _valid_vectors(network: Network) -> str:
    """Says which vectors the model takes, unless that is all that the port can carry."""
    takes, limits = input_field(network), []
    if len(input_values(network)) < 1 << takes.width:
        limits.append("each input lies from {} to {}".format(*value_ends(network.layers[0])))
    if copies_of(network) > 1:
        limits.append(f"the two copies of each {'bit' if takes.kind == 'sign' else 'input'} agree")
    return f" in which {' and '.join(limits)}" if limits else ""


def _listed(names: tuple[str, ...], separator: str = "; ") -> str:
    return separator.join(_CLAIMS[name] for name in names)


def failure(
    options: Options,
    method: Method,
    gap: ProofGapError | None,
    difference: Difference | None = None,
) -> Proof:
    """A proof that stopped at `gap`. `difference` is the result of any search of the inputs."""
    searched, difference = difference is not None, difference or Difference()
    layer, unit = difference.layer, difference.unit
    place = f"unit {unit} of layer {layer}"
    verdict: Verdict = "exhausted" if isinstance(gap, OutOfTimeError) else "undecided"
    if example := difference.counterexample:
        statement = f"The Verilog differs from the network for x = {difference.port}"
        statement += "." if layer is None else f", first at {place}."
        statement += f" The proof stopped because {gap}." if gap else ""
        verdict = "refuted"
    else:
        statement = f"Not proved: {gap}."
        if layer is not None:
            statement += f" Some inputs make {place} differ from the model."
        if searched:
            statement += " No input was found that makes the result wrong."
    part = gap.part if gap else None
    if gap and layer is None:
        layer, unit = gap.layer, gap.unit
    elif gap and gap.layer != layer:
        part = None  # It lies in another layer than the one reported.
    proof = _outcome(options, verdict, method, statement)
    rule = gap.rule if isinstance(gap, BrokenRuleError) else None
    return replace(proof, layer=layer, unit=unit, part=part, counterexample=example, rule=rule)


def refutation(
    options: Options, method: Method, violation: Violation, gap: ProofGapError | None = None
) -> Proof:
    """Traffic that breaks a rule. `gap` is where the proof had stopped, if that says more."""
    statement = (
        f"The Verilog breaks a rule: {RULES[violation.rule]}. That happens at clock "
        f"{len(violation.trace) - 1} of a trace that starts, in some state, with a reset."
    )
    if gap and not (isinstance(gap, BrokenRuleError) and gap.rule == violation.rule):
        statement += f" The proof stopped because {gap}."
    proof = _outcome(options, "refuted", method, statement)
    return replace(proof, rule=violation.rule, trace=violation.trace)
