"""Makes staged parts the target, all at once. After a crash it can be tried again."""

from __future__ import annotations

import errno
import os
import shutil
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from mrflow.runtime.core.errors import RunError
from mrflow.runtime.fs import durability, storage
from mrflow.runtime.fs.manifest import NAME, Manifest, describe
from mrflow.runtime.io.outputs.joining import link

SUCCESS = "_SUCCESS"
_COPIES_AT_ONCE = 8
_CURRENT_FOLDER, _EXCHANGE = -100, 2  # Linux's AT_FDCWD and RENAME_EXCHANGE.


def assemble_folder(files: Mapping[str, str], others: Mapping[str, bytes], whole: str) -> None:
    """Makes the local folder `whole` from staged files and other contents, both by their names."""
    storage.remove(whole)
    os.mkdir(whole)
    made = {""}
    for name, staged in files.items():
        _make_folders(whole, os.path.dirname(name), made)
        link(staged, storage.join(whole, name))
    for name, data in {**others, SUCCESS: b""}.items():
        with open(storage.join(whole, name), "wb") as file:
            file.write(data)


def _make_folders(root: str, folder: str, made: set[str]) -> None:
    if folder not in made:
        _make_folders(root, os.path.dirname(folder), made)
        try:
            os.mkdir(storage.join(root, folder))
        except FileExistsError:
            raise RunError(
                f"this file system takes the folder `{folder}` for that of another key",
                "it ignores case or accents: partition by LOWER of the key, or store elsewhere",
            ) from None
        made.add(folder)


def swap_in(whole: str, target: str, aside: str) -> None:
    """Puts a local file or folder in the target's place. What was there may end up at `aside`.

    The new bytes are on the device before the name changes, and the name before this returns.
    """
    storage.make_folder(storage.parent(target))
    _inherit_access(whole, target)
    inside = (
        os.path.join(at, n) for at, *kinds in os.walk(whole) for names in kinds for n in names
    )
    durability.sync_all([whole, *inside])
    if not os.path.isdir(target) and (os.path.isfile(whole) or not os.path.exists(target)):
        os.replace(whole, target)
    elif not _exchange(whole, target):
        storage.remove(aside)
        os.rename(target, aside)
        os.replace(whole, target)
    durability.sync_name(target)


def _inherit_access(new: str, old: str) -> None:
    """Keeps the mode and the group of a file or folder, and of the partitions that it keeps."""
    if os.path.exists(old) and os.path.isdir(old) == os.path.isdir(new):
        with suppress(PermissionError):
            os.chown(new, -1, os.stat(old).st_gid)
        for name in os.listdir(new) if os.path.isdir(new) else ():
            if "=" in name:
                _inherit_access(os.path.join(new, name), os.path.join(old, name))
        shutil.copymode(old, new)


def restore(target: str, aside: str) -> None:
    """Undoes the first half of a `swap_in` whose second half never came."""
    if os.path.exists(aside) and not os.path.exists(target):
        os.rename(aside, target)


def _exchange(one: str, other: str) -> bool:
    """Swaps two paths in one step, where the system can. `rename` cannot replace a full folder."""
    import ctypes

    rename = getattr(ctypes.CDLL(None, use_errno=True), "renameat2", None)
    if rename is None:
        return False
    paths = (_CURRENT_FOLDER, os.fsencode(one), _CURRENT_FOLDER, os.fsencode(other))
    if rename(*paths, _EXCHANGE) == 0:
        return True
    if (number := ctypes.get_errno()) in (errno.EINVAL, errno.ENOSYS, errno.EOPNOTSUPP):
        return False
    raise OSError(number, os.strerror(number), other)


def commit_folder(
    files: Mapping[str, str],
    kept: Sequence[str],
    others: Mapping[str, bytes],
    manifest: Manifest,
    target: str,
) -> None:
    """On a store that cannot rename. No name in `files` may be that of other rows in the target.

    The manifest lists the old files while the new ones arrive, and then the new ones while the old
    ones go, so its second writing is the commit.
    """
    from concurrent.futures import ThreadPoolExecutor

    def present() -> dict[str, str]:
        return describe(target, storage.walk(target))

    def place(name: str) -> str:
        return storage.join(target, name)

    if (entry := storage.stat(target)) and not entry.is_folder:
        storage.remove(target)
    old = Manifest.read(place(NAME))
    if old is None or not old.changing:
        keys = old.keys if old else {}
        Manifest(present() or None, keys=keys, changing=True).write(place(NAME))
    storage.remove(place(SUCCESS))
    with ThreadPoolExecutor(_COPIES_AT_ONCE) as pool:
        list(pool.map(storage.copy, files.values(), map(place, files)))
        found = present()
        manifest = replace(manifest, files={name: found[name] for name in (*kept, *files)})
        replace(manifest, changing=True).write(place(NAME))
        list(pool.map(storage.remove, map(place, found.keys() - {*kept, *files, NAME})))
    for name, data in others.items():
        storage.write_bytes(place(name), data)
    manifest.write(place(NAME))
    storage.write_bytes(place(SUCCESS), b"")
