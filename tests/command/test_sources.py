import hashlib
import shutil
from pathlib import Path

import pytest

from .toy import SUBJECTS, edit, git, is_patched, subjects, write


def publish(plain, folder, version="2.0"):
    """Put an sdist of `plain` in `folder`, and return its hash."""
    archive = Path(
        shutil.make_archive(folder / f"vllm-{version}", "gztar", plain.parent, plain.name)
    )
    links = "".join(f'<a href="{f.name}">{f.name}</a>' for f in folder.glob("*.tar.gz"))
    write(folder, {"index.html": links})
    return hashlib.sha256(archive.read_bytes()).hexdigest()


@pytest.mark.parametrize("place", ["index/vllm", "cache"])
def test_no_path_fetches_the_sdist_and_patches_a_copy(streamfix, project, plain, home, place):
    edit(project, "0000", publish(plain, home / place), "patches/series.toml")
    copy = home / "cache/patched/vllm-2.0"
    assert str(copy) in streamfix("apply")
    assert is_patched(copy) and subjects(copy, 3) == SUBJECTS
    assert not is_patched(home / "cache/vllm-2.0")
    streamfix("revert")
    assert not is_patched(copy)


def test_a_wrong_hash_is_refused_and_not_cached(streamfix, plain, home):
    publish(plain, home / "index/vllm")
    assert "Hash mismatch" in streamfix("apply", code=1)
    assert list((home / "cache").iterdir()) == []


def test_an_unreachable_source_says_how_to_supply_it(streamfix, home):
    message = streamfix("apply", code=1)
    assert str(home / "cache/vllm-2.0") in message and "STREAMFIX_CACHE" in message


def test_the_latest_release(streamfix, plain, home):
    for version in ("2.0", "2.10", "2.9"):
        publish(plain, home / "index/vllm", version)
    assert "vllm 2.10 in" in streamfix("status", "--release", "latest", code=3)


def test_a_git_source_is_a_sparse_clone_of_the_pin(streamfix, project, checkout, home):
    write(checkout, {"cpp/big.cu": "big"})
    git(checkout, "add", ".")
    git(checkout, "commit", "-qm", "Kernels")
    git(checkout, "config", "uploadpack.allowFilter", "true")
    pin = git(checkout, "rev-parse", "HEAD")
    git(checkout, "commit", "--allow-empty", "-qm", "Later")
    edit(project, "https://example.invalid/toy/vllm.git", checkout.as_uri(), "patches/series.toml")
    edit(project, '"sdist"', '"git"', "patches/series.toml")
    edit(project, "0000", pin, "patches/series.toml")
    streamfix("apply")
    copy = home / "cache/patched/vllm-2.0"
    assert is_patched(copy) and git(copy, "rev-parse", "HEAD~3") == pin
    assert not (copy / "cpp").exists() and git(copy, "status", "--porcelain") == ""
    assert streamfix("status", "--ref", "main", code=3).count("applies") == 3
    edit(project, '"1.0" = ""', f'"1.0" = "{pin[:7]}"', "patches/series.toml")
    git(checkout, "tag", "v1.0")
    assert f"v1.0 should be commit {pin[:7]}" in streamfix("apply", "--release", "1.0", code=1)
    git(checkout, "tag", "-f", "v1.0", pin)
    streamfix("apply", "--release", "1.0")
    assert "cannot fetch nope" in streamfix("status", "--ref", "nope", code=1)
