"""Writes the command and API reference from the code when the manual is built."""

import argparse
import os

import neuroabstract as na
from neuroabstract.cli import parser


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
