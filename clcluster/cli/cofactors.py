"""--arcsinh: the cofactor of each column."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import typer

from clcluster import io
from clcluster.cli.channels import split_list
from clcluster.cli.console import listed
from clcluster.io.table import Table


@dataclass(frozen=True)
class Cofactors:
    """What --arcsinh says. None stands for no transform."""

    named: dict[str, float | None]
    others: list[float | None]
    """The cofactor of the columns that are not named, or nothing if none is given."""

    @classmethod
    def parse(cls, option: Sequence[str]) -> Self:
        named: dict[str, float | None] = {}
        others: list[float | None] = []
        for text in option:
            items = [item.rpartition("=") for item in split_list(text)]
            plain = [_cofactor(number) for _, sign, number in items if not sign]
            if len(plain) > 1 or not items:
                raise _refusal(f"{text!r} is not one cofactor, and NAME=COFACTOR for any channel that differs.")
            for name, cofactor in ((name.strip(), _cofactor(number)) for name, sign, number in items if sign):
                if named.setdefault(name, cofactor) != cofactor:
                    raise _refusal(f"{name!r} is given two cofactors.")
            others = plain or others
        return cls(named, others)

    def of(self, table: Table, positions: Sequence[int]) -> float | list[float | None] | None:
        """One for all, or one for each position. A whole panel's cofactors may be given, used or not."""
        if not self.named:
            return self.others[0] if self.others else None
        try:
            own = dict(zip(io.find_columns(table, list(self.named)), self.named.values(), strict=True))
        except ValueError as error:
            raise ValueError(f"--arcsinh: {error}") from None
        titles = table.titles
        if not self.others and (lacking := [titles[position] for position in positions if position not in own]):
            raise ValueError(f"--arcsinh has no cofactor for {listed(lacking)}; add one for all the rest, or none")
        return [own[position] if position in own else self.others[0] for position in positions]


def _cofactor(text: str) -> float | None:
    if text.strip().lower() == "none":
        return None
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not 0 < number < math.inf:
        raise _refusal(f"{text.strip() or 'nothing'} is not a positive number.")
    return number


def _refusal(message: str) -> Exception:
    return typer.BadParameter(message, param_hint="'--arcsinh'")
