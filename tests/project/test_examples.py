"""The examples run, at a small size, in both places, and check themselves."""

import matplotlib.image
import numpy as np
import pytest
import soundfile

from gpu_sip._cli.demo import load_example
from tests.project.commands import ROOT, python_without_gpu


def output_of(name, place, capsys, *arguments):
    on_host = place.route == "host"
    assert load_example(name).main([*map(str, arguments), *["--host"] * on_host]) == 0
    output = capsys.readouterr().out
    assert output.startswith("Running on the host" if on_host else "Running on the GPU")
    assert output.endswith(" ok\n")
    return output


def assert_is_a_picture(path):
    assert matplotlib.image.imread(path).std() > 0.01


def test_mimo_receiver(place, capsys, tmp_path):
    output = output_of(
        "mimo_receiver", place, capsys, "--subcarriers", 50, "--plot", tmp_path / "a.png"
    )
    assert float(output.split("16-QAM: ")[1].split()[0]) < 0.01
    assert_is_a_picture(tmp_path / "a.png")


def test_beamformer(place, capsys, tmp_path):
    sizes = ("--length", 16, "--spectra", 128)
    output = output_of("beamformer", place, capsys, *sizes, "--plot", tmp_path / "a.png")
    assert "in beam 10, and the strongest beam is 10" in output
    assert_is_a_picture(tmp_path / "a.png")


def test_eigensolver(place, capsys):
    assert "from SciPy" in output_of("eigensolver", place, capsys, "--waves", 70, "--bands", 3)


def chirp(rate, seconds, channels):
    t = np.arange(round(rate * seconds)) / rate
    return np.outer(np.sin(np.pi * rate * t * t / seconds / 2), [0.5, -0.5, 0.1][:channels])


def test_spectrogram(place, capsys, tmp_path):
    soundfile.write(tmp_path / "a.wav", chirp(16000, 0.5, 2), 16000)
    output = output_of("spectrogram", place, capsys, tmp_path / "a.wav", tmp_path / "a.png")
    assert "51 frames of 400" in output
    assert_is_a_picture(tmp_path / "a.png")


@pytest.mark.parametrize(
    ("rate", "subtype", "channels", "seconds"),
    [
        (8000, "ULAW", 1, 0.3),
        (11025, "PCM_U8", 1, 0.3),
        (44100, "PCM_24", 2, 0.3),
        (96000, "DOUBLE", 3, 0.3),
        (48000, "FLOAT", 1, 1 / 48000),
    ],
)
def test_any_kind_of_wav(capsys, tmp_path, rate, subtype, channels, seconds):
    path = tmp_path / "née $1.WAV"
    soundfile.write(path, chirp(rate, seconds, channels), rate, subtype)
    assert load_example("spectrogram").main([str(path), str(tmp_path / "a.png"), "--host"]) == 0
    assert f"at {rate:,} Hz" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("content", "cause"), [(None, "No such file"), (b"text", "not recognised")]
)
def test_a_bad_wav_names_the_cause(capsys, tmp_path, content, cause):
    if content:
        (tmp_path / "a.wav").write_bytes(content)
    with pytest.raises(SystemExit):
        load_example("spectrogram").main([str(tmp_path / "a.wav"), str(tmp_path / "a.png")])
    assert cause in capsys.readouterr().err
    assert not (tmp_path / "a.png").exists()


def test_as_a_script_without_a_gpu():
    script = ROOT / "examples" / "mimo_receiver.py"
    assert "the host (CUDA finds no device" in python_without_gpu(script, "--subcarriers", 3)


def test_the_equaliser_on_a_local_cluster():
    output = python_without_gpu(ROOT / "examples" / "dask_equaliser.py", "--subcarriers", 20)
    assert "7 blocks on 2 workers" in output
    assert "  ok" in output
