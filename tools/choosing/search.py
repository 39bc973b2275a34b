"""The search: try the designs nearest to the best so far, until the budget is spent."""

import time
from dataclasses import replace
from itertools import islice
from math import ceil
from pathlib import Path
from statistics import fmean
from typing import Any

from amaranth.build import Platform

from ...boards import BoardInfo, DoesNotFitError
from ...boards.bitstream.catalog import find_board
from ...boards.bitstream.fit import CoreRequest, first_design
from ...boards.bitstream.platforms import chip_of
from ...hdl.toolchain.chips import Chip
from ...sim import InputError, Network
from ...sim.datasets.trainer import within
from ...sim.datasets.training import FileTraining
from ...sim.errors import argument, check_real
from ...sim.files import PathLike
from ...sim.model.network import shape_text
from ...sim.rules import Resources, given_options
from ...sim.rules.ste import StraightThrough
from ...sim.tables.table import Mask
from .proposals import Place, Proposal, fitting_proposals
from .results import BoardSearch, TriedDesign, by_size, choose, noise

# The budget, as a multiple of the work on the first design.
_BUDGET = 16
_FOLDS = 5
# Of a large table, only as many folds are scored as hold this many rows.
_ENOUGH_ROWS = 1_000
# The rest of a time limit is for training the chosen design.
_SEARCH_SHARE = 0.75
# The options that the plot states, if they are given.
_STATED = ("seed", "folds", "holdout", "epochs", "learning_rate", "dropout")


def train_for_board(
    path: PathLike,
    board: str | type[Platform] | Platform,
    *,
    effort: float = 1.0,
    plot: PathLike | None = None,
    **options: Any,
) -> BoardSearch:
    """Search hidden sizes and encodings that fit a board, and train the best on a labelled table.

    Parameters
    ----------
    path : path
        As for `threshnet.sim.train_file`.
    board : str, or an Amaranth platform class or instance
        As for `threshnet.boards.build`, but the size of its chip must be known.
    effort : float
        Multiplies the budget, by 0.01 to 100.
    plot : path, optional
        Also draw accuracy against cells and cycles, as PNG, SVG or PDF.
    **options
        As for `train_file`, with the rule ste. What they fix is not searched, and `time_limit`
        is for the whole search.

    Returns
    -------
    BoardSearch
        The network is its `fit.network`.

    Raises
    ------
    DoesNotFitError
        If no design fits.
    InputError
        If a file cannot be read, or an option is wrong.
    """
    started = time.monotonic()
    effort = check_real(argument("effort"), effort, 0.01, 100)
    _check_options(options)
    info = find_board(board)[1]
    if (chip := chip_of(info)) is None:
        raise InputError(
            f"the size of {info.name}'s {info.chip} is unknown, since it needs {info.toolchain}; "
            "name a board of like size from the first list of `threshnet boards`"
        )
    if plot is not None:
        from ..reports.plot_text import settings
        from ..reports.plots import check_plot_path, save_figure
        from .plot import search_figure

        check_plot_path(plot)
    search = _Search(FileTraining(path, options | {"rule": "ste"}), info, chip, started)
    search.explore(effort)
    result = search.finish()
    if plot is not None:
        chosen = {"data": Path(path).name, "rule": "ste", "effort": effort, "seed": 0}
        chosen |= {key: options[key] for key in _STATED if options.get(key) is not None}
        save_figure(search_figure(result, settings(chosen)), plot)
    return result


def _check_options(options: dict[str, Any]) -> None:
    """Refuse those of `train_file` that make no sense in a search."""
    board = argument("board")
    unused = given_options(options).keys() - vars(StraightThrough()).keys()
    allowed = {"rule": "ste", "pairs": None, "free_rows": False, "label_model": "independent"}
    unused |= {name for name, value in allowed.items() if options.get(name) not in (None, value)}
    if unused:
        names = " and ".join(map(argument, sorted(unused)))
        raise InputError(f"{board} searches the hidden layers of ste; leave out {names}")
    for name in ("test", "test_labels"):
        if (file := options.get(name)) is not None and Path(file).is_fifo():
            raise InputError(f"{board} reads {file} more than once; save it to a file")


class _Search:
    """The designs that have been tried and those that have not. `started` is by the clock."""

    def __init__(
        self, training: FileTraining, board: BoardInfo, chip: Chip, started: float
    ) -> None:
        self._training, self._board, self._chip, self._started = training, board, chip, started
        self._folds = _folds(training)
        self._validated_rows = sum(int(fold.sum()) for fold in self._folds)
        self._untried = fitting_proposals(training, board, chip)
        self._tried: dict[Proposal, TriedDesign] = {}
        self._accuracies: dict[Proposal, list[float]] = {}
        self._warnings: list[str] = []

    def explore(self, effort: float) -> None:
        """Start at the usual design. Of those that are equally near, try the smallest first."""
        proposal = _nearest(self._untried, (0, 0, 0))
        # Now, so that a wrong test file does not cost a whole search.
        self._training.encode(proposal.recipe)
        budget = _BUDGET * effort * proposal.work
        while True:
            self._validate(proposal)
            budget -= proposal.work
            if self._time_left(_SEARCH_SHARE) <= 0:
                self._warnings.append(
                    f"the search ended at {argument('time_limit')}, so it may not repeat, and its "
                    "last design may have been cut short; allow more time, or lower "
                    f"{argument('effort')}"
                )
                return
            # Until a trained design fits, the budget does not count.
            if not (rest := [x for x in self._untried if x.work <= budget or not self._tried]):
                return
            proposal = _nearest(rest, self._leader().place) if self._tried else rest[0]

    def finish(self) -> BoardSearch:
        """Train the leader on all rows. Its cost is then known anew, so another may overtake it."""
        training, fits = self._training, {}
        while (leader := self._leader()) not in fits:
            seconds = max(self._time_left(1), (1 - _SEARCH_SHARE) * training.resources.time_limit)
            resources = self._resources(f"{shape_text(leader.shape)} on all rows", seconds)
            fits[leader] = training.fit(leader.recipe, training.encode(leader.recipe), resources)
            self._record(leader, fits[leader].network)
        fit, designs = fits[leader], tuple(sorted(self._tried.values(), key=by_size))
        if training.folds:
            fit = replace(fit, fold_accuracies=tuple(self._accuracies[leader]))
        return BoardSearch(
            fit=replace(fit, warnings=(*fit.warnings, *self._warnings)),
            board=self._board,
            designs=designs,
            chosen=designs.index(self._tried[leader]),
            noise=noise(designs, self._validated_rows),
            validated_rows=self._validated_rows,
            untried=len(self._untried),
        )

    def _validate(self, proposal: Proposal) -> None:
        trainer, rows = self._training.trainer, self._training.rows
        self._untried.remove(proposal)
        self._accuracies[proposal] = accuracies = []
        for done, fold in enumerate(self._folds):
            stage = f"design {len(self._accuracies)}, {shape_text(proposal.shape)}, fold {done + 1}"
            seconds = self._time_left(_SEARCH_SHARE) / (len(self._folds) - done)
            resources = self._resources(stage, seconds)
            network, accuracy = trainer.validate(proposal.recipe, rows, fold, resources)
            accuracies.append(accuracy)
        self._record(proposal, network)

    def _record(self, proposal: Proposal, network: Network) -> None:
        """Price a proposal by this network, and drop it if that does not fit."""
        if (core := first_design(network, CoreRequest(), self._chip)) is None:
            self._tried.pop(proposal, None)
            return
        self._tried[proposal] = TriedDesign(
            shape=proposal.shape,
            levels=proposal.levels,
            copies=proposal.copies,
            accuracy=fmean(self._accuracies[proposal]),
            arch=core.options.arch,
            cells=core.cells,
            ram_blocks=core.ram_blocks,
            cycles_per_vector=core.cycles_per_vector,
            spram_blocks=core.spram_blocks,
        )

    def _leader(self) -> Proposal:
        if not self._tried:
            raise DoesNotFitError(
                f"no design that was trained fits {self._board.name}; use a larger board, or "
                f"skip columns with {argument('encode', 'COLUMN=skip')}"
            )
        best = choose(list(self._tried.values()), self._validated_rows)
        return next(proposal for proposal, design in self._tried.items() if design is best)

    def _time_left(self, share: float) -> float:
        return self._started + share * self._training.resources.time_limit - time.monotonic()

    def _resources(self, stage: str, seconds: float) -> Resources:
        return within(self._training.resources, stage)._replace(time_limit=max(seconds, 0.001))


def _nearest(proposals: list[Proposal], place: Place) -> Proposal:
    return min(proposals, key=lambda each: (each.steps_from(place), each.weights))


def _folds(training: FileTraining) -> list[Mask]:
    """The folds on which every design is scored."""
    trainer, rows = training.trainer, int(training.rows.sum())
    if rows < 2:
        raise InputError(
            f"{trainer.source.table.source}: one row cannot tell designs apart; add more"
        )
    count = training.folds or min(_FOLDS, rows)
    folds = trainer.folds(count, training.rows, training.recipe.setup.seed)
    return list(islice(folds, training.folds or ceil(_ENOUGH_ROWS * count / rows)))
