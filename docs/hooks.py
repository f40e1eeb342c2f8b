"""Writes the command and API reference from the code when the manual is built, and its search."""

import argparse
import inspect
import json
import os
from pathlib import Path

import griffe

import neuroabstract as na
from neuroabstract.cli import parser


class Keywords(griffe.Extension):
    """Most functions get their keywords from a class of options, unseen in their source."""

    def on_function_instance(self, *, func, **_):
        real = getattr(na, func.name, None) if func.name in na.__all__ else None
        if hasattr(real, "declared") and func.parent.path == real.__module__:
            func.docstring.value = inspect.getdoc(real)
            func.parameters = griffe.Parameters(
                *(
                    griffe.Parameter(
                        own.name,
                        kind=griffe.ParameterKind[own.kind.name.lower()],
                        default=None if own.default is own.empty else repr(own.default),
                    )
                    for own in inspect.signature(real).parameters.values()
                )
            )


def on_page_markdown(markdown, page, **_):
    if page.file.src_uri == "api.md":
        names = [name for name in na.__all__ if name != "__version__"]
        return markdown + "".join(f"\n::: neuroabstract.{name}\n" for name in names)
    if page.file.src_uri == "commands.md":
        os.environ["COLUMNS"] = "88"
        (commands,) = (a for a in parser()._actions if isinstance(a, argparse._SubParsersAction))
        for name, command in commands.choices.items():
            markdown += f"\n## {name}\n\n```text\n{command.format_help()}```\n"
    return markdown


def on_post_build(config, **_):
    """Replace the search by one that needs no server."""
    folder = Path(config.site_dir, "search")
    sections = json.dumps(json.loads((folder / "search_index.json").read_bytes())["docs"])
    script = Path(__file__).with_name("search.js").read_text()
    (folder / "main.js").write_text(f"const sections = {sections};\n{script}")
