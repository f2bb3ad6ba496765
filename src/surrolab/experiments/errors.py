"""Collect the independent errors in a table, so that one message names them all."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field

from surrolab.core import InputError

_MAX_MESSAGE_COUNT = 20


@dataclass
class ErrorCollector:
    messages: list[str] = field(default_factory=list)

    @contextlib.contextmanager
    def collect(self) -> Iterator[None]:
        """Record the message of an InputError that ends the block, and continue after it."""
        try:
            yield
        except InputError as error:
            self.messages.append(str(error))

    def raise_if_any(self) -> None:
        """Raise one InputError with all distinct messages, if there is any."""
        if len(messages := list(dict.fromkeys(self.messages))) > 1:
            raise InputError("\n- ".join([f"{len(messages)} problems:", *messages[:_MAX_MESSAGE_COUNT]]))
        if messages:
            raise InputError(messages[0])
