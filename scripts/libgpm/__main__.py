"""The `libgpm` command: works on checkpoints, tables and queues, with no GPU."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from libgpm.checkpoint import _commands
from libgpm.checkpoint._export import export
from libgpm.checkpoint._runs import default_pool
from libgpm.crash import command as checker
from libgpm.errors import Code, GpmError
from libgpm.pool import Pool
from libgpm.queue import _commands as queues
from libgpm.table import _commands as tables
from libgpm.table._file import TableFile
from libgpm.toolchain import include_directory


def parser() -> argparse.ArgumentParser:
    root = argparse.ArgumentParser(
        prog="libgpm",
        description="Works on checkpoints, tables and queues, and checks programs, with no GPU.",
    )
    commands = root.add_subparsers(dest="command", required=True)
    name = "a name in the pool, or the path of a file, such as a disk's copy"

    def command(word: str, summary: str) -> argparse.ArgumentParser:
        one = commands.add_parser(word, help=summary, description=summary)
        one.add_argument(
            "--pool", type=Path, default=default_pool(), help="default: $GPM_POOL, or /dev/shm"
        )
        return one

    listing = command(
        "list", "show a pool's tables and queues, and its checkpoints with the newest step first"
    )
    listing.add_argument("directory", nargs="?", type=Path, help="in place of the pool")
    command("verify", "check a table's or a queue's data, or every saved step's").add_argument(
        "names", nargs="+", help=name
    )
    command("delete", "remove checkpoints, tables and queues").add_argument(
        "names", nargs="+", help=name
    )
    exporting = command("export", "verify a checkpoint or a table, and write it as safetensors")
    for one in (exporting, command("info", "show a checkpoint's steps, metadata and arrays")):
        one.add_argument("name", help=name)
        one.add_argument("--step", type=int, help="default: the newest")
        one.add_argument("--tag", help="the step that was last given this tag")
    exporting.add_argument("output", type=Path)
    exporting.add_argument(
        "--only",
        action="append",
        metavar="ENTRY",
        help="a top-level entry; if it is the only one, its arrays lose its name as their prefix",
    )
    commands.add_parser("check", help=checker.SUMMARY)
    commands.add_parser("include", help="print the directory of the CUDA headers")
    return root


def _summary(pool: Pool, name: str) -> str | None:
    return tables.summary(pool, name) or queues.summary(pool, name)


def _refuse_choices(given: argparse.Namespace, path: Path, kind: str) -> None:
    if chosen := [it for it in ("step", "tag", "only") if getattr(given, it, None) is not None]:
        raise GpmError(Code.INVALID_ARGUMENT, f"{path} is a {kind}, and has no --{chosen[0]}")


def _on_table(table: TableFile, given: argparse.Namespace) -> int:
    _refuse_choices(given, table.path, "table")
    if given.command == "export":
        return tables.export(table, given.output)
    commands = {"info": tables.show, "verify": tables.verify, "delete": tables.delete}
    return commands[given.command](table)


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else arguments
    if arguments and arguments[0] == "check":
        return checker.main(arguments[1:])
    given = parser().parse_args(arguments)
    if given.command == "include":
        print(include_directory())
        return 0
    status = 0
    for name in getattr(given, "names", [getattr(given, "name", "")]):
        try:
            if given.command == "list":
                status |= _commands.list_pool(given.directory or given.pool, _summary)
            elif table := tables.find(name, given.pool):
                status |= _on_table(table, given)
            elif queue := queues.find(name, given.pool):
                _refuse_choices(given, queue[0].path / queue[1], "queue")
                queues.run(given.command, *queue)
            elif given.command == "export":
                export(name, given.output, given.pool, given.step, given.tag, given.only)
            elif given.command == "info":
                status |= _commands.show(name, given.pool, given.step, given.tag)
            else:
                status |= getattr(_commands, given.command)(name, given.pool)
        except GpmError as error:
            print(f"libgpm: {error}", file=sys.stderr)
            status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
