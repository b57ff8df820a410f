"""Help, usage errors, and what is generated from the table of commands."""

import re
import shlex
import subprocess

import pytest
from conftest import BUILD, ROOT

SHARE = BUILD / "share"
COMMANDS = sorted(page.stem[len("cutline-") :] for page in SHARE.glob("man/man1/cutline-*.1"))


def options_in(text):
    return set(re.findall(r"^  (?:-\w, |    )(--[\w-]+)", text, re.MULTILINE))


def test_overview_lists_every_command(cutline):
    overview = cutline("--help").stdout
    listed = overview.split("Commands:\n")[1].split("\nOptions:")[0]
    assert sorted(re.findall(r"^  (\w+)", listed, re.MULTILINE)) == COMMANDS
    assert cutline("help").stdout == cutline(status=2).stderr == overview


def test_version(cutline):
    assert re.fullmatch(r"cutline \d+\.\d+\.\d+\n", cutline("--version").stdout)


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_examples_whose_options_exist(cutline, command):
    text = cutline(command, "--help").stdout
    assert text == cutline("help", command).stdout
    examples = re.findall(rf"^  .*cutline {command}\b(.*)", text.split("Examples:")[1], re.M)
    assert examples
    for example in examples:
        own_words = re.split(r" -- | \| | && ", example)[0]
        assert set(re.findall(r" (--[\w-]+)", own_words)) <= options_in(text)


@pytest.mark.parametrize("command", COMMANDS)
def test_bad_option_points_to_help(cutline, command):
    result = cutline(command, "--no-such", status=125 if command == "record" else 2)
    assert f"unknown option --no-such; see `cutline {command} --help`" in result.stderr


@pytest.mark.parametrize("command", COMMANDS)
def test_mistyped_command_gets_a_suggestion(cutline, command):
    for typed in command[:-1], command + "s", command[0] + command[2] + command[1] + command[3:]:
        assert f'did you mean "{command}"?' in cutline(typed, status=2).stderr


def test_file_in_place_of_a_command(cutline, tmp_path):
    (tmp_path / "run.sqlite").touch()
    (tmp_path / "app").touch(mode=0o755)
    assert "`cutline report run.sqlite`" in cutline("run.sqlite", status=2, cwd=tmp_path).stderr
    assert "`cutline record -- ./app`" in cutline("./app", status=2, cwd=tmp_path).stderr


def test_error_cannot_drive_the_terminal(cutline):
    message = cutline("\x1b[2Jwipe\nline", status=2).stderr
    assert "wipe" in message and "\x1b" not in message and message.count("\n") == 1


def test_failed_write_to_stdout_is_an_error(cutline):
    with open("/dev/full", "w") as full:
        result = cutline(
            "--help", status=1, capture_output=False, stdout=full, stderr=subprocess.PIPE
        )
    assert "standard output: cannot write: No space left" in result.stderr


def test_commands_page_is_current():
    current = (ROOT / "docs/commands.md").read_text() == (SHARE / "commands.md").read_text()
    assert current, f"refresh docs/commands.md: cmake --build {BUILD} --target update-docs"


@pytest.mark.parametrize("command", COMMANDS)
def test_man_page_renders_with_every_option(cutline, command):
    page = SHARE / f"man/man1/cutline-{command}.1"
    groff = ["groff", "-man", "-Tascii", "-ww", "-P-cbou", page]
    result = subprocess.run(groff, capture_output=True, text=True, check=True)
    assert result.stderr == ""
    assert options_in(cutline("help", command).stdout) <= set(
        re.findall(r"--[\w-]+", result.stdout)
    )


def bash_completions(*words):
    script = f"""source {shlex.quote(str(SHARE / "bash-completion/completions/cutline"))}
        COMP_WORDS=({shlex.join(["cutline", *words])}) COMP_CWORD={len(words)}
        _cutline cutline "${{COMP_WORDS[-1]}}" "${{COMP_WORDS[-2]}}"
        echo "${{COMPREPLY[@]}}" """
    return set(subprocess.check_output(["bash", "-c", script], text=True).split())


@pytest.mark.parametrize("command", COMMANDS)
def test_bash_completion(cutline, command):
    assert command in bash_completions(command[:2])
    assert bash_completions(command, "--") == options_in(cutline("help", command).stdout)
    assert bash_completions(command, "--color", "a") == {"auto", "always"}


@pytest.mark.parametrize("command", COMMANDS)
def test_zsh_completion_passes_every_option(cutline, command):
    script = f"""_arguments() {{ print -l -- "$@" }}
        words=(cutline {command} -) CURRENT=3
        source {shlex.quote(str(SHARE / "zsh/site-functions/_cutline"))}"""
    specifications = subprocess.check_output(["zsh", "-fc", script], text=True)
    offered = set(re.findall(r"^\*(--[\w-]+)=?\[", specifications, re.MULTILINE))
    assert offered == options_in(cutline("help", command).stdout)
