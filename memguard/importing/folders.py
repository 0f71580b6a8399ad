"""Reads every file of memories under a folder, and accounts for all that it leaves out."""

import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from memguard.importing.chroma import DATABASE
from memguard.importing.counting import check_count
from memguard.importing.files import Contents, Entry, LeftOut, has_known_format, read_file
from memguard.importing.rows import EmptyFileError, FileError, NoRecordsError, Place, ReadOptions


def read_folder(
    path: str | Path,
    options: ReadOptions | None = None,
    *,
    exclude: Sequence[str] = (),
    progress: Callable[[int, int], object] | None = None,
) -> Contents:
    """Read the files under the folder at `path`, in the order of their names. A Chroma folder is read as one file.

    Args:
        path: The folder.
        options: As for `read_file`. They apply to every file.
        exclude: Patterns, such as `drafts` or `*.json`, for a name or for a path below the folder.
        progress: Called with how many files have been read, of all.

    Raises:
        FileError: A file is wrong, a folder cannot be listed, or there is no memory at all.
    """
    root, options = Path(path), options or ReadOptions()
    if options.format == "chroma" or (root / DATABASE).is_file():
        return read_file(root, options)
    if options.format:
        raise FileError(Place(str(root)), "is a folder, whose files' names tell their formats; leave out --format")
    found = list(_walk(root, [exclude] if isinstance(exclude, str) else exclude))
    left_out = [item for item in found if isinstance(item, LeftOut)]
    files = [item for item in found if isinstance(item, Path)]
    entries: list[Entry] = []
    skipped: Counter[str] = Counter()
    for done, file in enumerate(files, start=1):
        if isinstance(contents := _read(file, options), LeftOut):
            left_out.append(contents)
        else:
            entries += contents.entries
            skipped += contents.skipped
            check_count(len(entries), Place(str(root)))
        if progress:
            progress(done, len(files))
    skipped += Counter(item.reason for item in left_out)
    if not entries:
        counts = ", ".join(f"{reason}: {count}" for reason, count in skipped.items())
        cause = f"holds no memories{f' (skipped {counts})' if counts else ''}; check that it is the right folder"
        raise FileError(Place(str(root)), cause)
    return Contents(entries, skipped, path=root, options=options, left_out=left_out)


def _walk(root: Path, exclude: Sequence[str]) -> Iterator[Path | LeftOut]:
    def refuse(error: OSError) -> None:
        raise FileError(Place(str(error.filename)), f"cannot be read ({error.strerror}); check the path")

    for folder, folders, files in os.walk(root, onerror=refuse):
        for name in sorted([*files, *folders]):
            path, is_folder = Path(folder, name), name in folders
            if left_out := _why_not(path, root, exclude, is_folder=is_folder):
                yield left_out
                if is_folder:
                    folders.remove(name)
            elif not is_folder:
                yield path
        folders.sort()


def _why_not(path: Path, root: Path, exclude: Sequence[str], *, is_folder: bool) -> LeftOut | None:
    below = path.relative_to(root).as_posix()
    patterns = (pattern.removeprefix("./").rstrip("/") for pattern in exclude)
    if any(fnmatchcase(name, pattern) for pattern in patterns for name in (path.name, below)):
        return LeftOut(path, "excluded", keeps_memories=False)
    if (path.name.startswith(".") and path.name != ".cursorrules") or path.name == "node_modules":
        return LeftOut(path, "hidden file or folder")
    if path.is_symlink() and (is_folder or not Path(os.path.realpath(path)).is_relative_to(root.resolve())):
        return LeftOut(path, "link to a folder, or to a file outside")
    if not is_folder and not has_known_format(path):
        return LeftOut(path, f"{path.suffix.lower() or 'extensionless'} file")
    return None if is_folder or path.is_file() else LeftOut(path, "no regular file")


def _read(file: Path, options: ReadOptions) -> Contents | LeftOut:
    try:
        contents = read_file(file, options)
    except EmptyFileError:
        return LeftOut(file, "empty file", keeps_memories=False)
    except NoRecordsError as error:
        return LeftOut(file, "data that is no list of memories", detail=str(error))
    except FileError as error:
        raise FileError(error.place, f"{error.cause} (or leave the file out, with --exclude)") from None
    return contents if contents.path else LeftOut(file, "export or database, which is imported by itself")
