"""Bring a site up, from cached parts where they exist: a virtualenv and two snapshots of the database."""

import datetime
import shutil
import sys

import tomli

from tests.harness.bench import CHECKOUT, digest
from tests.harness.mariadb import ROOT_PASSWORD
from tests.harness.service import run
from tests.harness.site import NAME, PASSWORD, Site

SAMPLE_SOURCES = ("erp_ai/site/sample", "erp_ai/standalone/sample")


def bring_up(root, bench, data="sample"):
    """`data` is "bare" (apps only), "sample", or "latest" (the last sample made, however old)."""
    update_overlay(bench)
    site = Site.lay_out(root, bench)
    try:
        site.redis.start()
        if data == "bare":
            _restore_bare(site)
        elif not (data == "latest" and _restore_latest(site)):
            _restore(site, "sample", _sample_key(bench), _post_sample)
        site.run_bench("install-app", "erp_ai")
    except BaseException:
        site.remove()
        raise
    return site


def update_overlay(bench):
    """A virtualenv that sees the bench's packages and adds ours, so that nothing is installed into the bench."""
    project = tomli.loads((CHECKOUT / "pyproject.toml").read_text())["project"]
    requirements = project["dependencies"] + project["optional-dependencies"]["test"]
    stamp, python = bench.overlay / "requirements.txt", bench.overlay / "bin/python"
    with bench.lock("env"):
        if stamp.exists() and stamp.read_text().splitlines() == requirements:
            return
        _say(bench, "installing the app's requirements")
        bench_python = bench.path / "env/bin/python"
        run([bench_python, "-m", "venv", bench.overlay])
        link = f"import site; site.addsitedir({str(_site_packages(bench.path / 'env'))!r})\n"
        (_site_packages(bench.overlay) / "bench.pth").write_text(link)
        run([python, "-m", "pip", "install", "--no-compile", *requirements])
        stamp.write_text("\n".join(requirements))


def _site_packages(env):
    return next(env.glob("lib/python*/site-packages"))


def _sample_key(bench):
    if "erpnext" not in bench.apps:
        return "wizard"
    files = sorted(path for folder in SAMPLE_SOURCES for path in (CHECKOUT / folder).rglob("*.*"))
    return digest(
        datetime.datetime.now(datetime.timezone.utc).date(),
        [path.read_bytes() for path in files if path.suffix != ".pyc"],
    )


def _restore_bare(site):
    _restore(site, "bare", "apps", _create_site)


def _create_site(site):
    _say(site.bench, "creating a site, which takes a few minutes once")
    site.mariadb.start()
    options = ["--db-root-username=root", f"--db-root-password={ROOT_PASSWORD}", f"--admin-password={PASSWORD}"]
    options += ["--mariadb-user-host-login-scope=%", *(f"--install-app={app}" for app in site.bench.apps[1:])]
    run(site.bench_command("new-site", NAME, *options), cwd=site.sites, env=site.env)
    # The address changes with every run, so it belongs in the common config alone.
    for key in ("db_host", "db_port"):
        site.run_bench("set-config", key, "None")


def _post_sample(site):
    _restore_bare(site)
    _say(site.bench, "setting up the sample company")
    run([site.python, "-m", "tests.harness.seed"], env=site.env, cwd=site.sites)


def _restore(site, layer, key, build):
    """Start the database from a snapshot. If there is none, `build` fills this site and the snapshot is taken."""
    snapshot = site.bench.cache / f"{layer}-{key}"
    with site.bench.lock(layer):
        if snapshot.exists():
            _copy(snapshot, site.root)
        else:
            build(site)
            site.mariadb.stop()
            unfinished = site.bench.cache / f"unfinished-{layer}"
            shutil.rmtree(unfinished, ignore_errors=True)
            _copy(site.root, unfinished)
            with site.bench.lock(f"{layer}-files"):
                for old in site.bench.cache.glob(f"{layer}-*"):
                    if old.is_dir():
                        shutil.rmtree(old)
                unfinished.rename(snapshot)
    site.mariadb.start()


def _restore_latest(site):
    """Does not wait for a newer sample that another run is making."""
    with site.bench.lock("sample-files"):
        snapshot = next((path for path in site.bench.cache.glob("sample-*") if path.is_dir()), None)
        if snapshot:
            _copy(snapshot, site.root)
    return snapshot and site.mariadb.start()


def _copy(source, target):
    for part in ("mariadb", f"sites/{NAME}"):
        shutil.copytree(source / part, target / part)


def _say(bench, what):
    print(f"{bench.path.name}: {what}", file=sys.stderr, flush=True)
