"""A table understood as input bits and labels."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager

import numpy as np
from numpy.typing import NDArray

from ..encoding import Bit, Encoding
from ..encoding.encoders import MISSING, Categorical
from ..files import PathLike
from ..model.network import ClassName, Network
from ..tables.applying import TableEncoder
from ..tables.columns import Column, match_columns
from ..tables.readers import open_table
from ..tables.table import Table
from .labels import Labels, read_labels


class Dataset:
    """A table's inputs, a block at a time. Its labels are gathered as they are read."""

    def __init__(
        self,
        table: Table,
        encoding: Encoding,
        label: Column | None = None,
        *,
        optional_labels: bool = False,
    ) -> None:
        self._table, self.source = table, table.source
        self._matching = match_columns(table, encoding, label)
        self._encoder = TableEncoder(encoding, table, self._matching.columns)
        column = self._matching.label
        self._labels = None if column is None else Labels(table, column, optional=optional_labels)
        self.labelled = self._labels is not None or table.labels is not None
        self.unseen = self._encoder.unseen

    def bits(self) -> Iterator[NDArray[np.bool_]]:
        for block in self._table.blocks:
            yield from self._encoder.encode(block)
            if self._labels is not None:
                self._labels.add(block)

    def all_labels(self) -> Labels:
        """The labels of a labelled table, once `bits` has run to its end."""
        return read_labels(self._table) if self._labels is None else self._labels

    def warnings(self, classes: Sequence[ClassName] = ()) -> list[str]:
        """What the user should know about the table, once `bits` has run to its end."""
        lines = [*self._table.doubts, *self._matching.warnings]
        if self._labels is not None and self._matching.label_is_guess:
            lines += self._labels.doubts(classes)
        return lines + self._encoder.warnings()


def encoding_of(network: Network, *, bits: bool = False) -> Encoding:
    """The encoding by which a table's rows reach a network: its own, unless they are `bits`."""
    own = network.encoding
    if own and (not bits or set(own.columns) == {Bit()}):
        return own
    return Encoding([Bit()] * network.inputs)


def open_for(
    path: PathLike, encoding: Encoding, classes: Sequence[ClassName], header: bool | None
) -> AbstractContextManager[Table]:
    """Open a table, telling a header from a row of data by what the network knows of both."""
    names = list(encoding.names or ())
    if encoding.label_name:
        names.insert(encoding.label_index, encoding.label_name)
    values = {str(name) for name in classes}
    for _, encoder in encoding.runs():
        if isinstance(encoder, Categorical):
            values.update(map(str, encoder.categories))
    return open_table(
        path,
        header=header,
        known=names,
        known_values=values - {MISSING},
        columns=len(encoding.columns),
    )
