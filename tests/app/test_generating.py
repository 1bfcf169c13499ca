"""gpt2-generate's options. The random model writes random bytes, which are decoded strictly."""


def test_a_seed_repeats_and_samples_differ(headroom):
    flags = ["--length", 40, "--samples", 3, "--temperature", 1]
    text = headroom.generate(*flags, "--seed", 5)
    assert len(set(text.split("=" * 20 + "\n"))) == 3
    assert "\ufffd" in text
    assert headroom.generate(*flags, "--seed", 5) == text
    assert headroom.generate(*flags) != text


def test_the_window_slides_and_a_stop_ends_the_text(headroom):
    (headroom.folder / "cycle.txt").write_text("abcdefg" * 500)
    headroom.finetune("--steps", 60, "--lr", 3e-3, text="cycle.txt")
    headroom.model = "run"
    flags = ["--temperature", 0, "--prompt", "abcdefg" * 20]
    assert headroom.generate(*flags, "--length", 280) == "abcdefg" * 60 + "\n"
    assert headroom.generate(*flags, "--stop", "x,y", "--stop", "ga") == "abcdefg" * 20 + "abcdef\n"


def test_interactive_answers_each_line_at_once(headroom):
    flags = ["--temperature", 0, "--length", 1]
    process = headroom.start("gpt2-generate", headroom.model, "--precision", "fp32", "--interactive", *flags)
    for prompt in ["one", "two"]:
        process.stdin.write(prompt + "\n")
        process.stdin.flush()
        assert process.stdout.readline() == headroom.generate("--prompt", prompt, *flags)
    assert process.communicate()[0] == ""
    assert process.returncode == 0
