"""Each way in docs/install.md gives a binary that does the main job outside the checkout."""

import os
import shutil
from pathlib import Path

from projects import PLACEHOLDER_URL, demo, examples, shell, succeed

FROM_GIT, BUILD_WHEEL, INSTALL_WHEEL = examples("install.md", "sh")[:3]


def assert_does_the_main_job(binary, folder):
    result = shell(f"{binary} k8s --nodes nodes.json", demo(folder / "project", "web", "trainer"))
    assert result.returncode == 1, result.stdout
    assert "error[missing-toleration]: Deployment ml/trainer" in result.stdout
    assert "tolerations" in succeed(f"{binary} rules missing-toleration", folder)


def test_cargo_installs_from_git(checkout, build_env, tmp_path):
    command = FROM_GIT.replace(PLACEHOLDER_URL, checkout.as_uri())
    succeed(command, tmp_path, {**build_env, "CARGO_INSTALL_ROOT": str(tmp_path)})

    assert_does_the_main_job(tmp_path / "bin" / "afflint", tmp_path)


def test_the_crate_holds_all_that_a_build_needs(first_build, tmp_path):
    assert_does_the_main_job(first_build / "bin" / "afflint", tmp_path)


def test_pipx_installs_the_wheel_without_rust(checkout, build_env, tmp_path):
    succeed(BUILD_WHEEL, checkout, build_env)
    shutil.move(checkout / "dist", tmp_path)
    folders = [folder for folder in os.get_exec_path() if not Path(folder, "cargo").exists()]
    homes = {f"PIPX_{name}": str(tmp_path / name.lower()) for name in ("HOME", "BIN_DIR", "MAN_DIR")}
    succeed(INSTALL_WHEEL, tmp_path, {**homes, "PATH": os.pathsep.join(folders)})

    assert_does_the_main_job(tmp_path / "bin_dir" / "afflint", tmp_path)
