"""The backend that `--backend` or `--port` chooses."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any, Literal

from ..sim import Backend, InputError, Network, placeholder_network
from ..sim.errors import argument
from ..sim.model.network import has_convolution

# A simulator pays for every clock, so it is quicker on a core this much wider than usual.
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

    if has_convolution(network):
        return {"cycles": _quick_cycles(network)}
    return {} if can_unroll(network) else {"arch": "folded"}


def core_for_trials(inputs: int, pairs: int | None) -> dict[str, Any]:
    """The options of a loadable core on which a simulator runs trials of this shape quickly."""
    cycles = _quick_cycles(placeholder_network(inputs, pairs), loadable=True)
    return {"loadable": True, "cycles": cycles}


def _quick_cycles(network: Network, *, loadable: bool = False) -> int:
    from ..hdl import estimate

    cycles = max(1, estimate(network, loadable=loadable).cycles_per_vector // _WIDENING)
    while True:
        try:
            estimate(network, loadable=loadable, cycles=cycles)
        except InputError:  # No core is that fast.
            cycles += 1 + cycles // 4
        else:
            return cycles
