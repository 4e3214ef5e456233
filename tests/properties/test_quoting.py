"""Any text reaches a real shell's program as it was written."""

import subprocess
import tempfile
from pathlib import Path

from hypothesis import strategies as st

from orchestrator.devices.shell import export, glob_regex, quote_glob, quote_path
from tests.properties.damage import for_all

SPECIAL = st.sampled_from([*" \t\n'\"\\`$;&|<>(){}[]*?!#~=-a中", "$HOME", "$(echo x)", "[a]"])
texts = st.lists(SPECIAL | st.characters(codec="utf-8", exclude_characters="\0/:"), max_size=8).map("".join)


def words_of(arguments, before="", folder=None):
    argv = ["sh", "-c", f"{before}\nprintf '%s\\0' {arguments}"]
    env = {"HOME": "/a home", "LD_LIBRARY_PATH": "/own lib"}
    return subprocess.check_output(argv, env=env, cwd=folder).decode().split("\0")[:-1]


@for_all(texts)
def test_a_path_is_one_word_in_which_only_the_home_expands(text):
    paths = [f"/{text}", f"~/{text}", f"~x{text}"]
    assert words_of(" ".join(map(quote_path, paths))) == [paths[0], f"/a home/{text}", paths[2]]


@for_all(texts)
def test_a_variable_keeps_its_value_and_a_search_path_keeps_the_devices(text):
    lines = f"{export('VALUE', text)}\n{export('LD_LIBRARY_PATH', f'/{text}')}"
    assert words_of('"$VALUE" "$LD_LIBRARY_PATH"', lines) == [text, f"/{text}:/own lib"]


@for_all(texts)
def test_a_pattern_matches_the_same_file_on_the_device_and_on_the_host(tmp_path, text):
    folder = Path(tempfile.mkdtemp(dir=tmp_path))
    wanted = folder / f"x{text}.log"
    wanted.touch()
    (folder / "xa.txt").touch()
    assert words_of(quote_glob(f"x{text}*.log"), folder=folder) == [f"./{wanted.name}"]
    assert [path for path in folder.iterdir() if glob_regex(f"x{text}*.log").fullmatch(path.name)] == [wanted]
