"""Work out from `dataset`'s options what each column of a table is called and what it is for."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any, NamedTuple

from attrs import frozen

from pureforest.errors import DataError, SettingsError, suggestion
from pureforest.tables.containers.dispatch import column_of, sized_cells
from pureforest.tables.containers.reader import TableReader, refuse_repeats
from pureforest.tables.kinds.features import Treatment
from pureforest.tables.leaks import is_saved_index
from pureforest.tables.raw.canonical import is_from
from pureforest.tables.raw.columns import RawColumn, are_alike, checked

DEFAULT_TARGET = "y"
_MOST_KEY_LEVELS = 31


class ColumnOptionError(DataError, SettingsError):
    """An option and the table disagree about the columns; either could be at fault."""


def default_name(position: int) -> str:
    """What an unnamed feature is called."""
    return f"x{position}"


@frozen
class Header:
    """The name of each column that is in use, by its position in the table."""

    names: Mapping[int, str]
    positions: Mapping[str, int]
    # Where some column's own key is an integer, an integer is a key rather than a position.
    integers_are_keys: bool
    is_unnamed: bool

    def find(self, option: str, wanted: Any) -> int:
        """The position of the column that an option gives by name or by position."""
        if isinstance(wanted, Integral) and not isinstance(wanted, bool):
            if not self.integers_are_keys and -len(self.names) <= int(wanted) < len(self.names):
                return list(self.names)[int(wanted)]
            wanted = int(wanted)
        if str(wanted) not in self.positions:
            raise ColumnOptionError(
                f"{option}= names {wanted!r}, but there is no such column. "
                f"{suggestion(wanted, self.positions)}"
            )
        return self.positions[str(wanted)]

    def find_all(self, option: str, wanted: Any) -> set[int]:
        """The positions of the columns in an option that gives none, one or several."""
        return set() if wanted is None else {self.find(option, x) for x in self.references(wanted)}

    def references(self, wanted: Any) -> list[Any]:
        """An option that gives no column, one or several, as a list."""
        if wanted is None:
            return []
        return [wanted] if self.is_reference(wanted) else list(wanted)

    def is_reference(self, value: object) -> bool:
        """Whether a value points at a column, rather than holding cells or several names."""
        if isinstance(value, tuple):  # The key of a column under a pandas MultiIndex.
            return len(value) <= _MOST_KEY_LEVELS and str(value) in self.positions
        return isinstance(value, str) or not isinstance(value, Iterable)


def header_of(table: TableReader, columns: Iterable[Hashable] | None) -> Header:
    """`columns` names the columns of an unnamed table, and picks those of a named one."""
    # pandas numbers the columns that have no names.
    if table.keys is None or list(table.keys) == list(range(table.width)):
        if columns is None:
            return _header(enumerate(map(default_name, range(table.width))), None)
        given = _given_names(columns)
        if len(given) != table.width:
            raise ColumnOptionError(
                f"columns= gives {len(given)} names, but the rows have {table.width} cells."
            )
        return _header(enumerate(map(str, given)), given)
    own = _header(enumerate(map(str, table.keys)), table.keys)
    if columns is None:
        return own
    picked = [own.find("columns", name) for name in _given_names(columns)]
    return _header(((position, own.names[position]) for position in picked), table.keys)


def _header(named: Iterable[tuple[int, str]], keys: Sequence[Hashable] | None) -> Header:
    names = dict(named)
    integers_are_keys = any(issubclass(kind, Integral) for kind in {*map(type, keys or ())} - {str})
    positions = {name: position for position, name in names.items()}
    return Header(names, positions, integers_are_keys, keys is None)


def _given_names(columns: Iterable[Hashable]) -> list[Hashable]:
    if isinstance(columns, str | set | frozenset) or not isinstance(columns, Iterable):
        raise SettingsError(f"columns= must be a list of names, in order; got {columns!r}.")
    given = list(columns)
    refuse_repeats(given)
    return given


class Named(NamedTuple):
    """The cells that an option gave. `position` is `None` if they are no column of the table."""

    position: int | None
    name: str
    cells: RawColumn


class Roles(NamedTuple):
    """What each column is for. `treatments` has the target's too, under its `position`."""

    table: TableReader
    header: Header
    target: Named
    per_row: dict[str, Named]
    features: dict[int, str]
    saved_indexes: set[int]
    treatments: dict[int | None, Treatment]


def assign_roles(
    table: TableReader, target: Any, per_row: Mapping[str, Any], naming: Mapping[str, Any]
) -> Roles:
    """Settle `dataset`'s options, of which those in `naming` list columns.

    Each of `per_row` is a column, which is then no feature, or else has a value for each row.
    """
    if not table.n_rows:
        raise DataError("The table has no rows.")
    table.require_room(table.width)
    header = header_of(table, naming["columns"])
    ignored = header.find_all("ignore", naming["ignore"])
    as_numbers = header.find_all("numeric", naming["numeric"])
    given = {key: _per_row(table, header, key, x) for key, x in per_row.items() if x is not None}
    set_aside = {option: {each.position} for option, each in given.items()} | {"ignore": ignored}
    taken = set().union(*set_aside.values())
    features = {at: name for at, name in header.names.items() if at not in taken}
    may_be_indexes = features if naming["columns"] is None and table.keys is not None else {}
    indexes = {at for at, name in may_be_indexes.items() if is_saved_index(table, at, name)}
    found = _target(table, header, target, [at for at in features if at not in indexes])
    # A target that is no column of the table may be named too.
    as_categories = {
        None if found.position is None and each == found.name else header.find("categorical", each)
        for each in header.references(naming["categorical"])
    }
    if taken:
        _check_one_role_each(header, target={found.position}, **set_aside)
    if as_numbers:
        _check_one_role_each(header, categorical=as_categories, numeric=as_numbers)
    if header.names.keys() <= {found.position}:
        raise DataError(
            f"The table has no column to learn from beside the target {found.name!r:.80}. "
            "If it was read from a file, check the separator."
        )
    treatments: dict[int | None, Treatment] = dict.fromkeys(as_categories, "categorical")
    treatments.update(dict.fromkeys(as_numbers, "numeric"))
    if found.position is not None:
        del features[found.position]
    indexes = indexes & features.keys() - treatments.keys()
    return Roles(table, header, found, given, features, indexes, treatments)


def _per_row(table: TableReader, header: Header, option: str, given: Any) -> Named:
    if not header.is_reference(given):
        return Named(None, option, _values(table, option, given, option)[0])
    position = header.find(option, given)
    return Named(position, header.names[position], table.column(position, header.names[position]))


def _values(table: TableReader, option: str, given: Any, name: str) -> tuple[RawColumn, Any]:
    """An option's value for each row, and the name that those came with."""
    cells, own = sized_cells(f"{option}=", given)
    if len(cells) != table.n_rows:
        raise DataError(
            f"{option}= has {len(cells):,} values, but the table has {table.n_rows:,} rows. "
            "Give one value for each row, or the name of one column."
        )
    return checked(own if isinstance(own, str) and own else name, column_of(cells)), own


def _target(table: TableReader, header: Header, target: Any, candidates: list[int]) -> Named:
    if not header.is_reference(target):
        return _separate_target(table, header, *_values(table, "target", target, DEFAULT_TARGET))
    if target is None and not candidates:
        raise DataError("The table has no column to be the target.")
    is_last = target is None or (header.is_unnamed and target == DEFAULT_TARGET and candidates)
    position = candidates[-1] if is_last else header.find("target", target)
    name = DEFAULT_TARGET if header.is_unnamed else header.names[position]
    return Named(position, name, table.column(position, name))


def _separate_target(table: TableReader, header: Header, cells: RawColumn, own: Hashable) -> Named:
    """`target=frame["species"]` must not leave the answer among the features."""
    name = own if isinstance(own, str) else ""
    position = header.positions.get(name) if name else None
    if isinstance(own, Integral) and table.keys is not None and own in table.keys:
        position = table.keys.index(own)
    if position is not None and position in header.names and are_alike(table.read(position), cells):
        known = DEFAULT_TARGET if header.is_unnamed else header.names[position]
        return Named(position, name or known, cells)
    name = name if name and position is None else DEFAULT_TARGET
    while name in header.positions:
        name += "_"
    return Named(None, name, cells)


def _check_one_role_each(header: Header, **roles: set[Any]) -> None:
    """Refuse a column that two of these options both claim."""
    claimed: dict[int, str] = {}
    for option, positions in roles.items():
        for position in sorted(positions - {None}):
            if (other := claimed.setdefault(position, option)) != option:
                name = header.names[position]
                raise SettingsError(f"Column {name!r} cannot be in both {other}= and {option}=.")


def check_aligned(table: Any, **options: Any) -> None:
    """Refuse pandas objects whose indexes list the same rows in different orders."""
    parts = {"the table": table}
    if isinstance(table, Mapping) and not hasattr(table, "shape"):  # A dok_array is a dict.
        parts = {f"column {name!r}": cells for name, cells in table.items()}
    parts |= {f"{option}=": cells for option, cells in options.items() if cells is not None}
    indexes = [
        (subject, part.index)
        for subject, part in parts.items()
        if hasattr(part, "iloc") and is_from(part, "pandas", "Series", "DataFrame")
    ]
    for subject, index in indexes[1:]:
        owner, first = indexes[0]
        if not index.equals(first) and index.isin(first).all() and first.isin(index).all():
            raise DataError(
                f"The index of {subject} has the rows of {owner} in another order. Match them "
                "with .reindex(), or pass .to_numpy() to pair them by position."
            )
