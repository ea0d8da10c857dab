"""A wheel, and pip from a git URL, each run the demo outside the checkout."""

import sys

import pytest

from shell import BIN, CHECKOUT, run


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_runs_the_demo(folder, source):
    if source == "wheel":
        run(BIN / "python", "-m", "build", "--outdir", folder / "dist", CHECKOUT)
        (package,) = folder.glob("dist/*.whl")
    else:
        package = f"git+{CHECKOUT.as_uri()}"
    run(sys.executable, "-m", "venv", folder / source)
    run(
        folder / source / "bin/pip",
        "install",
        "--constraint",
        CHECKOUT / "constraints.txt",
        package,
    )
    printed = run(folder / source / "bin/affectdyn-demo", f"demo-{source}", cwd=folder)
    assert "recovered" in printed and (folder / f"demo-{source}/out/group.html").is_file()
