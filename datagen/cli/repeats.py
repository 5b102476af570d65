"""A command that refuses a flag given twice, where the parser would silently keep the last value."""

from collections import Counter
from typing import Any

from typer.core import TyperCommand

from datagen_formats.errors import UsageError


class SingleFlagsCommand(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for parameter, times in Counter(given).items():
            if times > 1 and not parameter.multiple:
                names = " or ".join([*parameter.opts, *parameter.secondary_opts])
                raise UsageError(f"{names} is given {times} times, and takes one value; give it once")
        return super().parse_args(ctx, args)
