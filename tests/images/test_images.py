import json
import os
import re
import shutil
import subprocess
import sys
from importlib.util import cache_from_source

import pytest

from streamfix import DATA
from streamfix.patch import paths_of
from streamfix.series import PROJECTS, Series

from .conftest import SITE

PINS = [(project, release) for project in PROJECTS for release in Series.load(project).pins]


def streamfix(*args, code=0, command=(sys.executable, "-m", "streamfix"), **options):
    done = subprocess.run([*command, *args], capture_output=True, text=True, **options)
    assert done.returncode == code, done.stdout + done.stderr
    return done.stdout + done.stderr


def inspect(podman, image):
    return json.loads(podman("image", "inspect", image))[0]


def listing(podman, image):
    """Owner, mode and contents of everything in the image."""
    script = "find / -xdev -printf '%p %u:%g %m\\n'; find /usr -xdev -type f -exec md5sum {} +"
    return set(podman("run", "--rm", "--user=0", image, script).splitlines())


@pytest.mark.parametrize(("project", "release"), PINS)
def test_the_built_image_passes_where_its_base_fails(podman, base, project, release):
    series, name = Series.load(project), base(project, release)
    patches, _ = series.select(release)
    image = f"localhost/streamfix/{project}:{release}"
    assert f"Built {image}" in streamfix("build-image", project, "--engine=podman", "--base", name)

    test = ["test-image", project, "--engine=podman", f"--release={release}"]
    report = os.path.basename(series.entries[patches[0].name].test)
    output = streamfix(
        *test, f"--tag={name}", "--pytest", "-k", report, "--continue-on-collection-errors", code=1
    )
    assert "E       assert" in output or "E       AssertionError" in output
    assert re.search(r"= \d{3,} passed", streamfix(*test, "--pytest", "-m", "not model"))

    before, after = inspect(podman, name), inspect(podman, image)
    assert after["Labels"]["streamfix.patches"].split(",") == [patch.name for patch in patches]
    assert after["RootFS"]["Layers"][:-1] == before["RootFS"]["Layers"]
    assert after["Config"] | {"Labels": None} == before["Config"] | {"Labels": None}
    changed = listing(podman, name) ^ listing(podman, image)
    files = {word for line in changed for word in line.split() if word.startswith("/")}
    sources = [f"/{SITE}/{path}" for path in paths_of(patches)]
    record = f"/{SITE}/{project}/streamfix-record.jsonl"
    assert {file for file in files if not file.endswith("__pycache__")} == {
        *sources,
        *map(cache_from_source, sources),
        record,
    }


def test_a_patched_base_builds_again(podman, base):
    build = [
        "build-image",
        "vllm",
        "--engine=podman",
        "--platform=" + podman("info", "-f={{.Host.Arch}}"),
    ]
    streamfix(*build, "--base", base("vllm"), "--tag=localhost/once")
    assert "already applied" in streamfix(*build, "--base=localhost/once", "--tag=localhost/twice")
    assert listing(podman, "localhost/twice") == listing(podman, "localhost/once")


@pytest.mark.parametrize("project", PROJECTS)
def test_a_selection_is_built_labelled_and_tested_as_that(podman, base, project):
    series, build = Series.load(project), ["build-image", project, "--engine=podman"]
    streamfix(*build, "--base", base(project), "--tag=localhost/whole")
    streamfix(*build, "--base", base(project), "--tag=localhost/part", "--patch=reported")
    streamfix(*build, "--base=localhost/whole", "--tag=localhost/less", "--patch=reported")
    names = [patch.name for patch in series.select(series.default, ["reported"])[0]]
    less, part = inspect(podman, "localhost/less"), inspect(podman, "localhost/part")
    assert less["Labels"]["streamfix.patches"] == ",".join(names)
    assert less["Config"]["User"] == part["Config"]["User"] == "nobody"
    differences = listing(podman, "localhost/less") ^ listing(podman, "localhost/part")
    assert [line for line in differences if "__pycache__" not in line] == []

    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("HF_HUB_OFFLINE")
        output = streamfix("test-image", project, "--engine=podman", "--tag=localhost/less")
    assert "Hugging Face is out of reach" in output
    assert re.findall(r"^(\S+\.py) \.", output, re.M) == [series.entries[n].test for n in names]


def test_the_recipe_for_your_own_dockerfile(podman, base, tmp_path):
    recipe = re.search(r"```dockerfile\n(.*?)```", (DATA / "docs/using.md").read_text(), re.S)[1]
    recipe = recipe.replace("vllm/vllm-openai:v0.36.0", f"{base('vllm')}\nUSER 0")
    (tmp_path / "Dockerfile").write_text(recipe)
    install = [sys.executable, "-m", "pip", "install", "-q", "--target", "streamfix-lib", DATA]
    subprocess.check_call(install, cwd=tmp_path)
    podman("build", "--network=host", "--tag=localhost/own", tmp_path)

    # The same folder then serves a machine with no network.
    script = f"head -1 /{SITE}/vllm/streamfix-record.jsonl; export PYTHONPATH=/streamfix; "
    script += "python3 -m streamfix apply vllm --installed --patch reported"
    options = ["--rm", "--network=none", f"--volume={tmp_path}/streamfix-lib:/streamfix"]
    record, *_, last = podman("run", *options, "localhost/own", script).splitlines()
    assert len(json.loads(record)["patches"]) > 1 and last == "already applied prompt-leak"


def test_an_image_that_buildx_keeps_to_itself_is_loaded(podman, base, tmp_path):
    """The engine acts as docker does with a container driver: it stores nothing unless told to."""
    engine = tmp_path / "docker"
    engine.write_text(
        '#!/bin/bash\ncase "$*" in "build --help") echo "$HELP";; build*--load*) podman "$@";;\n'
        'build*) ;; *) exec podman "$@";; esac\n'
    )
    engine.chmod(0o755)
    build = ["build-image", "vllm", f"--engine={engine}", f"--base={base('vllm')}", "--tag=loaded"]
    assert "could not build and store" in streamfix(*build, code=1)
    assert "Built loaded" in streamfix(*build, env=os.environ | {"HELP": "--load"})


def test_no_image_unless_every_patch_applies(podman, base, tmp_path):
    series = Series.load("vllm")
    path = series.select(series.default)[0][-1].paths[0]
    recipe = f"FROM {base('vllm')}\nUSER 0\nRUN echo > /{SITE}/{path}\n"
    (tmp_path / "Dockerfile").write_text(recipe)
    podman("build", "--tag=localhost/moved", tmp_path)
    build = ["build-image", "--engine=podman", "--base=localhost/moved", "--tag=localhost/half"]
    assert path in streamfix(*build, "vllm", code=1)
    assert "tensorrt_llm is not installed" in streamfix(*build, "tensorrt_llm", code=1)
    assert "half" not in podman("images")


def test_the_gpu_command_fails_without_its_hardware(podman, base, tmp_path, monkeypatch):
    """Podman runs the command as it is, less the device that this machine may not have."""
    engine = tmp_path / "podman"
    engine.write_text(
        f'#!/bin/bash\necho "$@" >> {tmp_path}/log\n'
        'exec podman "${@/#--device=nvidia.com\\/gpu=all/--env=GPU=none}"\n'
    )
    engine.chmod(0o755)
    monkeypatch.setenv("HF_TOKEN", "hf_a_secret")
    options = [f"--engine={engine}", f"--tag={base('vllm')}", "--profile=h200", "--model=a/b c"]
    output = streamfix("gpu", "vllm", *options, "--pytest", "-x", code=1)
    assert "H200" in output and "skipped" not in output
    log = (tmp_path / "log").read_text()
    for option in ("--device=nvidia.com/gpu=all", "--env=HF_TOKEN ", "STREAMFIX_MODEL=a/b c"):
        assert option in log
    assert "hf_a_secret" not in log + output


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_installed_outside_the_checkout(podman, base, fetch, tmp_path, origin):
    requirement = f"git+{DATA.as_uri()}"
    if origin == "wheel":
        subprocess.check_call([sys.executable, "-m", "build", "--outdir", tmp_path, DATA])
        (requirement,) = tmp_path.glob("*.whl")
    subprocess.check_call([sys.executable, "-m", "venv", tmp_path / "env"])
    subprocess.check_call([tmp_path / "env/bin/pip", "install", "-q", requirement])
    installed = {"command": [tmp_path / "env/bin/streamfix"], "cwd": tmp_path}

    series = Series.load("vllm")
    shutil.copytree(fetch(series, series.default) / "vllm", tmp_path / "tree/vllm")
    streamfix("status", "vllm", "tree", f"--python={sys.executable}", code=3, **installed)
    streamfix("apply", "vllm", "tree", **installed)
    streamfix("status", "vllm", "tree", f"--python={sys.executable}", code=0, **installed)
    options = ["--engine=podman", f"--base={base('vllm')}", f"--tag=localhost/{origin}"]
    streamfix("build-image", "vllm", *options, **installed)
    assert inspect(podman, f"localhost/{origin}")["Labels"]["streamfix.patches"]
