"""The backend that `--backend` or `--port` chooses."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any, Literal

from ..sim import Backend, InputError, Network, placeholder_network
from ..sim.errors import argument

# A simulator pays for every clock, so trials are quicker on a core this much wider than usual.
_WIDENING = 6


def open_backend(
    name: Literal["model", "amaranth", "icarus", "verilator"],
    port: str | None,
    baud: int,
    timeout: float | None,
    **core: Any,
) -> AbstractContextManager[Backend | None]:
    """A board, a simulator of a core with these options, or None for the model."""
    if port is not None:
        from ..boards import Board

        if name != "model":
            both = f"{argument('port')} and {argument('backend')}"
            raise InputError(f"{both} each say what computes; leave one out")
        return Board(port, baud=baud, timeout=timeout)
    if name == "model":
        return nullcontext()
    from ..hdl import SimulatorBackend

    return SimulatorBackend(name, **core)


def core_for_predictions(network: Network) -> dict[str, Any]:
    """The options of the core that `predict` simulates: a pipelined one, or else a folded one."""
    from ..hdl.cores.unrolled.plan import can_unroll

    return {} if can_unroll(network) else {"arch": "folded"}


def core_for_trials(inputs: int, pairs: int | None) -> dict[str, Any]:
    """The options of a loadable core on which a simulator runs trials of this shape quickly."""
    from ..hdl import estimate

    network = placeholder_network(inputs, pairs)
    cycles = max(1, estimate(network, loadable=True).cycles_per_vector // _WIDENING)
    while True:
        try:
            estimate(network, loadable=True, cycles=cycles)
        except InputError:  # No core is that fast.
            cycles += 1 + cycles // 4
        else:
            return {"loadable": True, "cycles": cycles}
