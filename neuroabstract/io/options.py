"""The options that say what the patterns are: the general ones, and those of every format."""

from dataclasses import dataclass, make_dataclass
from typing import TYPE_CHECKING, Any, TypeVar

from neuroabstract.core.declared import REQUIRED, declarations, option, revised
from neuroabstract.core.errors import InputError, named
from neuroabstract.core.options.inputs import ArrayOptions, ReaderOptions
from neuroabstract.io.readers import readers
from neuroabstract.io.windows import WindowOptions

T = TypeVar("T", bound=ReaderOptions)


@dataclass(frozen=True, eq=False)
class _General(WindowOptions, ReaderOptions):
    patterns: Any = option(
        REQUIRED,
        "A run-glm folder, pattern files or folders, SPM's folders, MNE epochs, or a table of "
        "activations or of files, read one subject at a time. In Python also observations × "
        "features or `Patterns`, or a list or dict with one per subject.",
        metavar="INPUT",
        form="words",
        recorded=False,
    )


if TYPE_CHECKING:  # Only a reader uses its own options, so no other code need see them.
    _OfReaders = object
else:
    _OWN = {
        name: (name, declared.annotation, revised(reader.options, name))
        for reader in readers()
        for name, declared in declarations(reader.options).items()
        if name not in declarations(ArrayOptions)
    }
    _OfReaders = make_dataclass("_OfReaders", _OWN.values(), frozen=True, eq=False, kw_only=True)


@dataclass(frozen=True, eq=False)
class InputOptions(ArrayOptions, _General, _OfReaders):
    """Where the patterns come from."""

    def for_reader(self, own: type[T], inputs: str) -> T:
        """The options that a reader declares as its `own`. Another reader's must not be set."""
        taken = declarations(_General) | declarations(own)
        for name, declared in declarations(InputOptions).items():
            value, default = vars(self)[name], declared.default
            if name not in taken and (type(value) is not type(default) or value != default):
                more = f", or add columns with {named('lookup')}" if name == "conditions" else ""
                raise InputError(f"{named(name)} does not apply to {inputs}. Leave it out{more}.")
        return own(**{name: vars(self)[name] for name in declarations(own)})
