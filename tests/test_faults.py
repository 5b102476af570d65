"""Every command that writes a folder, killed or out of disk at random moments, and then run again."""

import os
import random
import resource
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

import pytest

import datagen

DATAGEN = Path(sys.executable).with_name("datagen")
KILLS = int(os.environ.get("DATAGEN_TEST_KILLS", "2"))
DISK = os.environ.get("DATAGEN_TEST_DISK")

COMMANDS = {
    "traces": "traces --domain sokoban --train 16000 --rl 2000 --test 100",
    "corpus": "corpus fiction --count 5000",
    "questions": "questions --count 150 --workers 1",
    "distill": "distill --limit 12 --workers 1",
    "filter": "filter {distill} --min-turns 5",
    "convert": "convert {traces} --to tree --shards parquet",
    "eval": "eval {traces} --split train --limit 1500",
}


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    """For a command's name: its words up to `--out`, what it makes, and the seconds that it spends on the folder."""
    root, runs = tmp_path_factory.mktemp("undisturbed"), {}

    def get(name):
        if name not in runs:
            needed = {other: get(other)[1].path for other in COMMANDS if f"{{{other}}}" in COMMANDS[name]}
            command = [DATAGEN, *COMMANDS[name].format(**needed).split(), "--out"]
            process = begin(command, root / name)
            started = time.monotonic()
            assert process.wait() == 0
            runs[name] = command, datagen.open_dataset(root / name), time.monotonic() - started
        return runs[name]

    return get


def begin(command, out):
    """Start a run, and return once it has taken the folder."""
    manifest = out / "manifest.json"
    before = manifest.exists() and manifest.stat().st_mtime_ns
    process = subprocess.Popen([*command, out], stdout=subprocess.DEVNULL)
    while process.poll() is None and before == (manifest.exists() and manifest.stat().st_mtime_ns):
        time.sleep(0.002)
    return process


def assert_whole_or_refused(out, whole):
    with suppress(datagen.DatagenError):
        assert datagen.open_dataset(out).manifest.shards == whole.manifest.shards


def assert_resumes(command, out, whole):
    subprocess.run([*command, out], check=True)
    resumed = datagen.open_dataset(out)
    assert (resumed.manifest.shards, resumed.counts) == (whole.manifest.shards, whole.counts)
    assert not any(shard.damage(out) for shard in resumed.manifest.shards)
    assert not list(out.rglob("*.partial"))


@pytest.mark.parametrize("name", COMMANDS)
def test_kills_and_a_lost_shard_cost_nothing_but_time(undisturbed, tmp_path, name):
    command, whole, seconds = undisturbed(name)
    draw, out = random.Random(name), tmp_path / "out"
    for kill in range(KILLS):
        process = begin(command, out)
        time.sleep(draw.uniform(0, 0.8 * seconds))
        process.kill()
        process.wait()
        assert_whole_or_refused(out, whole)
        if kill % 2:
            assert_resumes(command, out, whole)
            shutil.rmtree(out) if kill < KILLS - 1 else None
    lost = draw.choice(whole.manifest.shards).path
    (out / lost).write_bytes(b"damaged")
    assert lost in datagen.validate(out).errors[0].message
    assert_resumes(command, out, whole)


@pytest.mark.parametrize("name", COMMANDS)
def test_a_full_disk_is_one_error_and_the_run_goes_on_once_there_is_room(undisturbed, tmp_path, name):
    command, whole, _ = undisturbed(name)
    out = Path(DISK or tmp_path, name)
    total = sum(file.stat().st_size for file in whole.path.rglob("*"))
    largest = max(shard.bytes for shard in whole.manifest.shards)
    for share in (0.1, 0.5, 0.8) if DISK else (0.5,):
        assert_stops_for_lack_of_room(command, out, share * total, share * largest)
        assert_whole_or_refused(out, whole)
        assert_resumes(command, out, whole)
        shutil.rmtree(out)


@pytest.mark.parametrize("fault", ["kill", "full disk"])
def test_training_goes_on_from_its_last_whole_checkpoint_to_the_same_weights(trained, tmp_path, fault):
    command, whole = trained
    out, draw = Path(DISK or tmp_path, "model"), random.Random(0)
    weights = (whole / "model.safetensors").read_bytes()
    # In turn, room runs out in the tokenized rows, the weights, the optimiser's state and a later checkpoint.
    for share in (0.05, 0.8, 1.5, 3.5) if DISK else (0.8,):
        if fault == "kill":
            with subprocess.Popen([*command, out]) as process:
                while not any(out.glob(f"checkpoints/checkpoint-{draw.choice([4, 6])}")) and process.poll() is None:
                    time.sleep(0.002)
                time.sleep(draw.uniform(0, 0.05))
                process.kill()
        else:
            assert_stops_for_lack_of_room(command, out, share * len(weights), share * len(weights))
        with pytest.raises(datagen.DatagenError, match="unfinished"):
            datagen.evaluate(command[2], model=out)
        subprocess.run([*command, out], check=True)
        assert (out / "model.safetensors").read_bytes() == weights
        assert sorted(path.name for path in out.iterdir()) == sorted(path.name for path in whole.iterdir())
        shutil.rmtree(out)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    root = tmp_path_factory.mktemp("trained")
    traces = datagen.make_traces("navigation", size=5, train=200, rl=0, test=1, out=root / "traces")
    command = [DATAGEN, "train", traces.path, "--model", "tiny", "--max-steps", "12", "--save-steps", "2", "--out"]
    subprocess.run([*command, root / "model"], check=True)
    return command, root / "model"


def assert_stops_for_lack_of_room(command, out, disk_bytes, file_bytes):
    """Without a disk to fill, a limit on the size of files makes the same writes fail."""
    limit = None if DISK else partial(resource.setrlimit, resource.RLIMIT_FSIZE, (int(file_bytes),) * 2)
    resize(int(disk_bytes))
    run = subprocess.run([*command, out], capture_output=True, text=True, preexec_fn=limit)
    resize(1 << 30)
    assert (run.returncode, "Traceback" in run.stderr) == (1, False), run.stderr
    assert run.stderr.splitlines()[-1].startswith("error: ")


def resize(size):
    if DISK:
        subprocess.run(["mount", "-o", f"remount,size={size}", DISK], check=True)
