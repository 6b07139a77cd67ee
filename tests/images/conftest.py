"""Local base images: Debian with Python and no git, holding an upstream's real package."""

import os
import platform
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from streamfix import DATA
from streamfix.series import Series

SITE = f"usr/local/lib/python{sysconfig.get_python_version()}/dist-packages"
CONFIG = ['ENTRYPOINT ["sh", "-c"]', "ENV HOME=/tmp", "ENV PATH=/usr/bin:/bin", "USER nobody"]
# The source has no native modules. Like the real package, this one needs the CUDA driver to load.
TENSORRT_LLM_INIT = f"""\
import ctypes, os
ctypes.CDLL("libcuda.so.1")
os.environ["STREAMFIX_TREE"] = "/{SITE}"
import stand_ins
stand_ins.install(os.environ.pop("STREAMFIX_TREE"))
"""


def output(*command):
    return subprocess.check_output(command, text=True).strip()


@pytest.fixture(scope="session")
def podman(tmp_path_factory):
    """Podman, with storage of its own, and the tests' tokenizers in the model cache."""
    from transformers import AutoTokenizer

    for model in ("openai-community/gpt2", "google-t5/t5-small"):
        AutoTokenizer.from_pretrained(model)
    folder = tmp_path_factory.mktemp("podman")
    volume = f'volumes = ["{sysconfig.get_path("purelib")}:/host-packages:ro"]\n'
    settings = Path(__file__).with_name("containers.conf").read_text()
    (folder / "containers.conf").write_text(settings + volume)
    (folder / "storage.conf").write_text(
        f'[storage]\ndriver = "overlay"\ngraphroot = "{folder}/images"\nrunroot = "{folder}/run"\n'
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CONTAINERS_CONF", str(folder / "containers.conf"))
        patch.setenv("CONTAINERS_STORAGE_CONF", str(folder / "storage.conf"))
        patch.setenv("HF_HUB_OFFLINE", "1")
        yield lambda *args: output("podman", *args)
        output("podman", "rmi", "--all", "--force")


@pytest.fixture(scope="session")
def debian(podman, tmp_path_factory):
    root = tmp_path_factory.mktemp("debian")
    suite = platform.freedesktop_os_release()["VERSION_CODENAME"]
    mirrors = output("apt-get", "indextargets", "--format=$(REPO_URI)", f"Release: {suite}")
    output("debootstrap", "--variant=minbase", "--include=python3", suite, root, mirrors.split()[0])
    assert (root / SITE).is_dir(), f"run this with {suite}'s Python version, not {sys.version}"
    # The engines' dependencies are the host's, apart from pytest, which real images lack too.
    for entry in Path(sysconfig.get_path("purelib")).iterdir():
        if not any(word in entry.name for word in ("pytest", "pluggy", "iniconfig", "streamfix")):
            (root / SITE / entry.name).symlink_to(f"/host-packages/{entry.name}")
    root.chmod(0o755)
    output("tar", "-C", root, "-cf", f"{root}.tar", ".")
    podman("import", f"{root}.tar", "localhost/debian")
    shutil.rmtree(root)
    os.remove(f"{root}.tar")


@pytest.fixture(scope="session")
def base(podman, debian, fetch, tmp_path_factory):
    """Makes the base image of a project's release, once, and returns its name."""
    made = set()

    def base(project, release=None):
        series = Series.load(project)
        release = release or series.default
        name = f"localhost/base-{project}:{release}"
        if name in made:
            return name
        context = tmp_path_factory.mktemp("base")
        package = context / "site" / project
        shutil.copytree(fetch(series, release) / project, package)
        recipe = ["FROM localhost/debian", f"COPY site /{SITE}"]
        if series.cuda_stub:
            (package / "__init__.py").write_text(TENSORRT_LLM_INIT)
            (package / "version.py").write_text(f'__version__ = "{release}"\n')
            shutil.copytree(
                DATA / "tensorrt_llm_tests/support/stand_ins", context / "site/stand_ins"
            )
            recipe.append(f"RUN install -D /usr/lib/*/libz.so.1 {series.cuda_stub}")
        recipe.append(f"RUN python3 -m compileall -q -j0 /{SITE}/{project}")
        (context / "Dockerfile").write_text("\n".join(recipe + CONFIG))
        podman("build", f"--tag={name}", context)
        made.add(name)
        return name

    return base
