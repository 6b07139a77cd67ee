"""Runs in the build: readies files/ to be copied over the installed package in $SITE."""

import hashlib
import json
import os
import py_compile
import sys
from importlib.util import cache_from_source
from pathlib import Path

site = Path(os.environ["SITE"])
files = Path(__file__).with_name("files")
files.mkdir(exist_ok=True)

for path, expected in json.loads(files.with_name("expected.json").read_text()).items():
    old = site / path
    if expected != (hashlib.sha256(old.read_bytes()).hexdigest() if old.exists() else None):
        sys.exit(f"{old} is not the file that was patched; did the base image change?")
    for level in (0, 1, 2) if old.suffix == ".py" and (files / path).exists() else ():
        if level == 0 or os.path.exists(cache_from_source(str(old), optimization=level)):
            py_compile.compile(
                str(files / path),
                dfile=str(old),
                doraise=True,
                optimize=level,
                # A layer need not keep modification times.
                invalidation_mode=py_compile.PycInvalidationMode.CHECKED_HASH,
            )

# Everything takes the owner and mode of what it covers or, if it is new, of its folder.
for new in [files, *sorted(files.rglob("*"))]:
    old = site / new.relative_to(files)
    like = (old if old.exists() else new.parent).stat()
    os.chown(new, like.st_uid, like.st_gid)
    new.chmod(like.st_mode & (0o7777 if old.exists() or new.is_dir() else 0o666))
