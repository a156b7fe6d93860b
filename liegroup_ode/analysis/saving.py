"""Write a set of result files without harm to earlier ones."""

import os
import tempfile
from pathlib import Path


def check_folder(folder: Path) -> None:
    """Raise if results could not go there, so that this is known before the work."""
    existing = next(
        path for path in (folder.absolute(), *folder.absolute().parents) if path.exists()
    )
    if not existing.is_dir():
        raise NotADirectoryError(f"results cannot go in {folder}: {existing} is not a folder")
    if not os.access(existing, os.W_OK | os.X_OK):
        raise PermissionError(f"results cannot go in {folder}: {existing} is not writable")


def write_together(folder: Path, files: dict[str, bytes]) -> None:
    """Nothing is replaced until every new file is on the disk."""
    check_folder(folder)
    for name in files:
        if (folder / name).is_dir():
            raise IsADirectoryError(f"{folder / name} is a folder, so no result can take its name")
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".writing-", dir=folder) as staging:
        for name, content in files.items():
            Path(staging, name).write_bytes(content)
        for name in files:
            Path(staging, name).replace(folder / name)
