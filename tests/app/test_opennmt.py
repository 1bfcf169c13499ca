"""OpenNMT-tf's command lines and YAML files."""

import subprocess

import pytest

import toy_language
from commands import BIN

DATA = """\
model_dir: run/

data:
  train_features_file: train.aa
  train_labels_file: train.bb
  eval_features_file: valid.aa
  eval_labels_file: valid.bb
  source_vocabulary: vocab.aa
  target_vocabulary: vocab.bb
"""
QUICK = """\
train: {max_step: 2, batch_size: 64, effective_batch_size: null}
params: {maximum_decoding_length: 5}
"""


def train(
    nmt, *files, flags="--model_type TransformerTiny --auto_config", run="train --with_eval", **options
):
    """Trains on DATA and then `files`."""
    names = [f"{number}.yml" for number in range(len(files) + 1)]
    for name, text in zip(names, [DATA, *files], strict=True):
        (nmt.folder / name).write_text(text)
    return nmt.run("nmt-train", *flags.split(), "--config", *names, *run.split(), **options)


def settings(nmt, out="run"):
    lines = (nmt.folder / out / "run.toml").read_text().splitlines()
    return {key: value.strip('"') for key, _, value in (line.partition(" = ") for line in lines)}


def has_settings(nmt, expected):
    pairs = dict(pair.split("=") for pair in expected.split())
    assert {key: settings(nmt).get(key) for key in pairs} == pairs


@pytest.mark.parametrize("switch", ["--gentle", "--from_scratch"])
def test_one_of_our_switches_may_stand_before_the_run_type(nmt, switch):
    assert "Plan: 2 steps" in train(nmt, QUICK, run=f"--dry-run {switch} train").stdout


def test_the_quickstart_trains_resumes_and_translates(nmt):
    for side in ["aa", "bb"]:
        command = [BIN / "nmt-vocab", "--size", "50000", "--save_vocab", f"vocab.{side}", f"train.{side}"]
        subprocess.run(command, cwd=nmt.folder, check=True)
    train(nmt, "params:\n  maximum_decoding_length: 5\n", run="train --with_eval --steps 1")
    has_settings(
        nmt,
        "model=TransformerTiny embeddings=separate source-end=false batch-size=25000 batch-unit=tokens "
        "schedule=noam warmup=8000 beta2=0.998 adam-epsilon=1e-07 clip=0 dropout=0.1 attention-dropout=0.1 "
        "ffn-dropout=0.1 label-smoothing=0.1 max-src-length=100 max-tgt-length=99 average=8 patience=0 "
        "beam=4 eval-every=5000 length-penalty=0 weight-decay=0",
    )
    train(nmt, QUICK, flags="--auto_config")
    noam = {step: 2 * 64**-0.5 * step * 8000**-1.5 for step in [1, 2]}
    assert nmt.metrics("lr") == pytest.approx(noam, rel=1e-5)
    assert 2 in nmt.metrics("bleu")

    infer = ["--config", "0.yml", "1.yml", "--auto_config", "infer", "--features_file", "valid.aa"]
    lines = nmt.run("nmt-translate", *infer).stdout.splitlines()
    assert len(lines) == 40
    (nmt.folder / "1.yml").write_text(QUICK + "infer:\n  n_best: 2\n  with_scores: True\n")
    nmt.run("nmt-train", "--checkpoint_path=run/avg", *infer, "--predictions_file", "out")
    assert [line.split(" ||| ")[1] for line in (nmt.folder / "out").read_text().splitlines()[::2]] == lines
    assert "val_loss" in nmt.run("nmt-train", "--config", "0.yml", "eval").stdout


def test_base_has_opennmts_parameters(nmt):
    spare = [f"more{i}" for i in range(50_000)]
    for name in ["vocab.aa", "vocab.bb"]:
        path = nmt.folder / name
        path.write_text(toy_language.as_text((path.read_text().splitlines() + spare)[:50_000]))
    done = train(nmt, flags="--model_type Transformer --auto_config --dry-run")
    assert "120,992,081 parameters" in done.stderr
    assert "500,000 steps" in done.stdout
    assert "rate 0.00099" in done.stdout


def test_later_files_and_our_flags_win(nmt):
    first = (
        "params:\n  optimizer_params: {beta_1: 0.5, beta_2: 0.9}\n  dropout: 0.2\n  label_smoothing: 0.2\n"
    )
    second = """
auto_config: yes
data:
  train_features_file: [train.aa, valid.aa]
  train_labels_file: [train.bb, valid.bb]
  train_files_weights: [3, 1]
params:
  optimizer_params: {beta_1: 0.8}
  decay_type: InvSqrtDecay
  learning_rate: 2e-3
  decay_params: {warmup_steps: 4_000}
  coverage_penalty: 0.0
  replace_unknown_target: False
eval:
  scorers: bleu
  early_stopping: {metric: bleu, min_improvement: 0.2, steps: 4}
score:
"""
    train(nmt, QUICK, first, second, flags="--model_type TransformerTiny --dropout 0.4 --seed 7")
    has_settings(
        nmt,
        "beta1=0.8 beta2=0.999 dropout=0.4 ffn-dropout=0.2 label-smoothing=0.2 lr=0.002 warmup=4000 seed=7 "
        "batch-size=64 patience=4 min-improvement=0.2 best-by=bleu",
    )
    assert settings(nmt)["weights"] == '["3", "1"]'


def test_a_model_dir_with_other_files_is_left_alone(nmt):
    (nmt.folder / "run").mkdir()
    (nmt.folder / "vocab.aa").rename(nmt.folder / "run/vocab.aa")
    train(nmt, QUICK, run="train")
    assert sorted(path.name for path in (nmt.folder / "run").iterdir()) == ["headroom", "vocab.aa"]
    assert not nmt.metrics("val_loss", "run/headroom")
    assert nmt.run("nmt-translate", "--config", "0.yml", "infer", stdin="ba\n").stdout.count("\n") == 1


def test_the_folders_data_yml_is_used_with_its_sentencepiece_model(nmt):
    command = [
        BIN / "nmt-vocab",
        "--sentencepiece",
        "--size",
        "80",
        "--save_vocab",
        "sp",
        "train.aa",
        "train.bb",
    ]
    subprocess.run(command, cwd=nmt.folder, check=True)
    (nmt.folder / "tokens.yml").write_text("mode: none\nsp_model_path: sp.model\n")
    text = DATA.replace("vocab.aa", "sp.vocab").replace("vocab.bb", "sp.vocab")
    text += "  source_tokenization: {type: SentencePieceTokenizer, params: {model: sp.model}}\n"
    text += "  target_tokenization: tokens.yml\n"
    (nmt.folder / "data.yml").write_bytes(text.replace("\n", "\r\n").encode("utf-16"))
    assert "80 and 80 subwords" in nmt.run("nmt-train", "--dry-run").stderr


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("params:\n  coverage_penalty: 0.2", "1.yml:2: `params.coverage_penalty: 0.2` is not supported"),
        ("params:\n  optimizer: SGD", "params.optimizer: SGD"),
        ("params:\n  decay_type: CosineAnnealing", "params.decay_type"),
        ("params:\n  decay_type: null", "params.learning_rate: 2"),
        ("params:\n  freeze_layers: [encoder]", "params.freeze_layers"),
        ("data:\n  source_embedding: {path: glove.txt}", "data.source_embedding.path"),
        ("data:\n  target_sequence_controls: {end: false}", "data.target_sequence_controls.end"),
        ("data:\n  source_tokenization: {mode: aggressive}", "mode: aggressive"),
        ("data:\n  source_tokenization: {type: CharacterTokenizer}", "CharacterTokenizer"),
        ("train:\n  max_steps: 5", "1.yml:2: unknown key train.max_steps; did you mean train.max_step?"),
        ("max_step: 5", "did you mean train.max_step?"),
        ("train:\n  max_step: soon", "1.yml:2: train.max_step must be a whole number"),
        ("train:\n  max_step: [1, 2]", "must be a single value"),
        ("train:\n  batch_size: 1\n max_step: 2", "1.yml, line 3"),
        ("a: &a {b: *a}", "nest too deeply"),
        ("", "1.yml holds no settings"),
        ("save_data: run/example", "OpenNMT-py"),
    ],
)
def test_keys_are_refused_by_name(nmt, text, message):
    assert message in train(nmt, text, status=2).stderr
    assert not (nmt.folder / "run").exists()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--model_type TransformerRelative train", "--model_type TransformerRelative is not supported"),
        ("--model custom.py train", "written in Python"),
        ("train --horovod", "--horovod is not supported"),
        ("export --output_dir x", "CTranslate2 model already"),
        ("trian", "unexpected argument 'trian'"),
        ("train --with_evals", "--with_evals"),
    ],
)
def test_flags_are_refused_by_name(nmt, words, message):
    assert message in train(nmt, flags="", run=words, status=2).stderr
