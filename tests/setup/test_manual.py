"""Whatever we tell a person or an agent to type must exist."""

import ast
import re
import shlex
import subprocess
import sys
from functools import reduce
from importlib.metadata import version
from pathlib import Path

import pytest

from perpetuum.cli.parsing.parser import build_parser
from perpetuum.cli.parsing.table import COMMANDS
from tests.setup.mentions import faults, mentions, subcommands

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
PAGES = sorted([ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("skill/**/*.md*")])


@pytest.fixture(scope="module")
def parser():
    return build_parser()


def faults_in(parser, text):
    return [fault for found in mentions(text) for fault in faults(parser, found)]


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("Run `perpetuum stats`.", "`perpetuum` has no command stats"),
        ("Run `perpetuum --home X story\nfinish shop`.", "`perpetuum story` has no command finish"),
        ("```sh\ncd shop && perpetuum status \\\n  --all\n```", "`perpetuum status` has no --all"),
        ("Use `project pause\\|halt`.", "`perpetuum project` has no command halt"),
        ("    perpetuum doctor {{ project }} [--fix]", "`perpetuum doctor` has no --fix"),
    ],
)
def test_a_command_or_flag_that_does_not_exist_is_noticed(parser, text, fault):
    assert faults_in(parser, text) == [fault]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_a_page_names_only_real_commands_and_flags(parser, page):
    assert faults_in(parser, page.read_text()) == []


def links(page):
    """The file and the anchor of each link that stays in the repository."""
    found = re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", page.read_text())
    return [((page.parent / file).resolve() if file else page, anchor) for file, anchor in found]


def anchors(page):
    prose = re.sub(r"(?ms)^```.*?^```", "", page.read_text())
    return {
        re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in re.findall(r"(?m)^#+ (.*)", prose)
    }


def test_every_link_of_the_manual_leads_somewhere():
    broken = [
        f"{page.name}: {file.name}#{anchor}"
        for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]
        for file, anchor in links(page)
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]
    assert broken == []


def test_the_readme_lists_every_page():
    listed = {file for file, _ in links(ROOT / "README.md")}
    assert [page.name for page in ROOT.glob("docs/*.md") if page.resolve() not in listed] == []


@pytest.mark.parametrize(
    "page", sorted(ROOT.glob("skill/perpetuum/references/*")), ids=lambda page: page.name
)
def test_the_skills_examples_are_whole_commands(parser, page):
    text = page.read_text()
    assert mentions(text)
    for block in re.findall(r"```sh\n.*?```", text, re.DOTALL):
        assert all(parser.parse_args(found).function for found in mentions(block))


def test_messages_name_only_real_commands_and_flags(parser):
    found = [
        f"{source.name}: {fault}"
        for source in ROOT.glob("perpetuum/**/*.py")
        for node in ast.walk(ast.parse(source.read_text()))
        if isinstance(node, ast.Constant | ast.JoinedStr)
        for span in re.findall(r"`perpetuum [^`]*`", re.sub(r"\{.*?\}", "X", ast.unparse(node)))
        for fault in faults_in(parser, span.replace("\\n", " "))
    ]
    assert found == []


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_an_example_that_parses(parser, command):
    leaf = reduce(lambda parent, word: subcommands(parent)[word], command.split(), parser)
    examples = mentions(leaf.description.partition("Example:")[2])
    served = [parser.parse_args(example).function for example in examples]
    assert leaf.get_default("function") in served
    assert "Example:" in leaf.format_help()


def test_the_main_help_has_examples_that_parse(parser):
    examples = mentions(parser.description)
    assert examples
    assert all(parser.parse_args(example).function for example in examples)


def test_version_is_that_of_the_package(cli):
    assert cli("--version").stdout == f"perpetuum {version('perpetuum')}\n"


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("perpetuum doc", ["doctor"]),
        ("perpetuum project re", ["remove", "resume"]),
        ("perpetuum status --j", ["--json"]),
    ],
)
def test_bash_completes_commands_and_flags(line, offered):
    script = f"""
        PATH={shlex.quote(str(Path(sys.executable).parent))}:$PATH
        eval "$(perpetuum completion bash)"
        COMP_LINE={shlex.quote(line)} COMP_POINT={len(line)} COMP_TYPE=9
        $(complete -p perpetuum | sed 's/.*-F //')
        echo "${{COMPREPLY[@]}}"
    """
    result = subprocess.run(["bash", "-c", script], capture_output=True, text=True, timeout=60)
    assert sorted(result.stdout.split()) == offered, result.stderr
