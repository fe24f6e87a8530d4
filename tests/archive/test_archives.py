"""Archives: plain to other tools, sealed, safe to open, and enough to repeat a run."""

import json
import shutil
import subprocess
import zlib
from pathlib import Path

import h5py
import numpy as np
import pytest
import xarray
from comparing import datasets
from conftest import TINY

import reverie
from reverie.core.archive.digests import seal
from reverie.core.archive.reading import ArchiveFile
from reverie.core.trial.record import Record, Variable

ENDS = "conditions/default/networks/learner/ends/accuracy"
PLUGIN = """
import pathlib, reverie
pathlib.Path("ran").touch()

@reverie.strategy("mine")
class Mine:
    def teach(self, network, course):
        for lesson in course:
            lesson.drill(network)
"""


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return reverie.run(TINY, tmp_path_factory.mktemp("archive") / "run.h5", workers=1).path


@pytest.fixture
def archive(original, tmp_path):
    return Path(shutil.copy(original, tmp_path))


def reseal(path):
    with path.open("r+b", buffering=0) as file:
        seal(file)


def rewrite_manifest(path, change):
    with h5py.File(path, "r+") as file:
        manifest = json.loads(b"".join(file["run/manifest"]))
        change(manifest)
        del file["run/manifest"]
        file["run/manifest"] = np.array([json.dumps(manifest).encode()])
    reseal(path)


def test_xarray_reads_it_with_named_axes(archive):
    with ArchiveFile(archive), xarray.open_datatree(archive) as tree, ArchiveFile(archive):
        curves = tree["conditions/default/networks/learner/curves"]["accuracy"]
        assert curves.dims == ("trial", "phase", "epoch", "task")
        last = curves.sel(trial=2, phase=2, epoch=12, task="B").item()
    assert last == datasets(archive)["default/networks/learner/ends/accuracy"][2, 2, 1]


@pytest.mark.skipif(not shutil.which("h5dump"), reason="h5dump is not installed")
def test_h5dump_reads_it(archive):
    assert (
        "self-enforce"
        in subprocess.run(["h5dump", archive], capture_output=True, check=True, text=True).stdout
    )


def test_verify_notices_a_change_in_any_dataset(original, archive):
    assert reverie.verify(archive) == reverie.verify(original)
    with ArchiveFile(original) as stored:
        names = [name for name in stored.names if not name.startswith("run/")]
    for name in names:
        shutil.copy(original, archive)
        with h5py.File(archive, "r+") as file:
            corner = (0,) * file[name].ndim
            file[name][corner] = b"?" if file[name].dtype.kind == "S" else file[name][corner] + 1
        with pytest.raises(reverie.ReverieError, match=f"has changed.*{name}"):
            reverie.verify(archive)


@pytest.mark.parametrize(
    "change",
    [
        lambda file: file.attrs.modify("created", np.bytes_("1999")),
        lambda file: file[ENDS].attrs.modify("axes", np.bytes_("trial/task/stage")),
        lambda file: file.__delitem__(ENDS),
        lambda file: file["run/digests"].__setitem__(0, b"0"),
        lambda file: file.create_dataset("extra", data=[1]),
        lambda file: file["run/manifest"].__setitem__(0, file["run/manifest"][0].replace(b"0.1", b"0.2")),
    ],
)
def test_verify_notices_other_changes(archive, change):
    with h5py.File(archive, "r+") as file:
        change(file)
    with pytest.raises(reverie.ReverieError, match="has changed"):
        reverie.verify(archive)


def test_the_digest_is_the_same_when_blocks_are_digested_on_a_second_core(archive, monkeypatch):
    whole = reverie.verify(archive)
    monkeypatch.setattr("reverie.core.archive.reading.BLOCK_BYTES", 1)
    assert reverie.verify(archive) == whole


def _virtual(file):
    layout = h5py.VirtualLayout((1,), "u1")
    layout[:] = h5py.VirtualSource("other.h5", "data", (1,))
    file.create_virtual_dataset("x", layout)


def _bomb(file):
    dataset = file.create_dataset("x", (10,), "u1", chunks=(10,), compression="gzip")
    dataset.id.write_direct_chunk((0,), zlib.compress(bytes(10**7)))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda file: file.__setitem__("x", h5py.ExternalLink("other.h5", "/")), "link"),
        (lambda file: file.create_dataset("x", (4,), "u1", external=[("secret.txt", 0, 4)]), "other files"),
        (_virtual, "other files"),
        (lambda file: file.create_dataset("x", (10**6, 10**6), "f8", chunks=(1, 100)), "declares far more"),
        (lambda file: file.create_dataset("x", (9,), "u1", compression="lzf"), "unknown filter"),
        (_bomb, "larger than its values"),
        (lambda file: file.attrs.modify("format_version", 3), "newer format 3"),
        (lambda file: file.attrs.__delitem__("format"), "HDF5 file of another kind"),
    ],
)
def test_an_unsafe_or_foreign_file_is_refused(archive, monkeypatch, spoil, message):
    monkeypatch.chdir(archive.parent)
    with h5py.File(archive, "r+") as file:
        spoil(file)
    with pytest.raises(reverie.ReverieError, match=message):
        ArchiveFile(archive)


@pytest.mark.parametrize("kept", [0, 5, 60, 5000, -1])
def test_a_truncated_file_is_called_so(archive, kept):
    archive.write_bytes(archive.read_bytes()[:kept])
    with pytest.raises(reverie.ReverieError, match="is truncated"):
        ArchiveFile(archive)


def test_an_archive_that_is_nearly_all_gaps_still_opens(tiny, tmp_path):
    tiny["training"]["epochs"] = 0
    experiment = reverie.load(tiny)
    good = reverie.run_trial(experiment.condition())
    wide = Record(0, good.variables | {"notes/wide": Variable(("phase", "n"), np.ones((2, 250_000), "f4"))})
    path = reverie.save(experiment, {"default": [wide]}, tmp_path / "first.h5")
    reverie.run(tiny, path, trials=80, workers=1)
    with ArchiveFile(path) as stored:
        assert stored.variable("default", "notes/wide").values.shape == (80, 2, 250_000)


def test_a_stored_description_cannot_name_a_local_file(archive, tmp_path):
    (secret := tmp_path / "secret.npz").touch()
    rewrite_manifest(
        archive, lambda m: m["conditions"][0]["description"]["training"].update(start=str(secret))
    )
    with pytest.raises(reverie.ReverieError, match="does not hold it"):
        reverie.rerun(archive)


def test_extract_writes_nothing_outside_its_folder(archive, tmp_path):
    rewrite_manifest(archive, lambda manifest: manifest["plugin_sources"].update({"../out.py": ""}))
    with pytest.raises(reverie.ReverieError, match="unsafe"):
        reverie.extract(archive, tmp_path / "files")
    assert not (tmp_path / "out.py").exists()


def test_rerun_says_whether_it_is_bit_identical(archive, cli):
    assert "All 3 scored trials are bit-identical" in cli("rerun", archive).stdout
    with h5py.File(archive, "r+") as file:
        file[ENDS][1, 1, 1] = np.nextafter(file[ENDS][1, 1, 1], np.float32(2))
    reseal(archive)
    assert "default: networks/learner/ends/accuracy" in cli("rerun", archive, status=1).stdout


def test_stored_plugin_source_runs_only_when_it_is_passed(tiny, cli):
    Path("mine.py").write_text(PLUGIN)
    reverie.run(tiny, "run.h5", plugins=["mine.py"])
    Path("mine.py").unlink()
    Path("ran").unlink()
    assert "reverie extract" in cli("rerun", "run.h5", status=1).stderr
    cli("extract", "run.h5")
    assert Path("run-files/mine.py").read_text() == PLUGIN and not Path("ran").exists()
    assert "All 6 scored" in cli("rerun", "run.h5", "--plugin", "run-files/mine.py").stdout


@pytest.mark.parametrize("name", ["a/b", "..", "50% <b>", "ünï 名"])
def test_a_condition_may_have_any_printable_name(tiny, tmp_path, name):
    path = reverie.run(tiny | {"conditions": {name: {}}}, tmp_path / "run.h5", trials=1)
    with ArchiveFile(path) as stored:
        assert stored.trials(name).tolist() == [0]


def test_format_1_opens_whole(cli):
    """The file is never rewritten: it stands for the archives that users already hold."""
    path = Path(__file__).parents[1] / "data" / "format-1.h5"
    assert reverie.verify(path) == "c02960e706f5465ef9f35502a9fdaf01e106d92d7aa2d29d83c62c66436e2c2c"
    with ArchiveFile(path) as stored:
        assert list(stored.conditions) == ["dual[strategy.transfer=20]", "fickle"]
        assert stored.failed("fickle").tolist() == [False, False, True, False]
        for name, values in datasets(path).items():
            label, _, inner = name.partition("/")
            read = stored.read(label, inner.replace("chance", "best_constant"))
            if inner == "logs/steps":  # Its gaps have another value now.
                values = np.where(values == -1, -(2**63), values)
            np.testing.assert_array_equal(read, values)
        assert not any(path.startswith("chance") for path in stored.paths("fickle"))
    assert "fickle" in cli("show", path).stdout
    cli("plot", path, "retention", "-o", "figure.png")
    exported = cli("export", path).stdout.splitlines()
    assert len(exported) == 955 + 56  # The last epochs before a transfer have rows of their own now.
    assert "dual,0,2,6,first,accuracy,0.75,taught,storage,20" in cli("export", path, "--final").stdout
    assert [each.verdict for each in reverie.judge(path)] == ["reproduced"]
    with reverie.open(path) as archive:
        network = archive.network("dual[strategy.transfer=20]", trial=1, stage=2)
    stored_weights = datasets(path)["dual[strategy.transfer=20]/networks/storage/weights/hidden"][1, 2]
    np.testing.assert_array_equal(network.weights["hidden"], stored_weights)
    assert [file.name for file in reverie.extract(path, "files")] == ["fickle.py", "words.csv"]
